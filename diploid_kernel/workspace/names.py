"""Which variables a piece of code reads, rebinds and changes, as far as its text shows."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

_MUTATORS = frozenset(
    "append extend insert pop popitem remove clear sort reverse update add discard setdefault fill fit".split()  # noqa: SIM905
)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass
class Names(ast.NodeVisitor):
    reads: set[str] = field(default_factory=set)  # before the code itself has surely set them
    rebinds: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    _settled: set[str] = field(default_factory=set)
    _local: frozenset[str] = frozenset()

    @classmethod
    def of(cls, tree: ast.Module) -> "Names":
        names = cls()
        names._block(tree.body)
        return names

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Load):
            self._read(node.id)
        else:
            self._bind(node.id)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self._read(_root(node.target))
        self.generic_visit(node)

    def visit_For(self, node: ast.For) -> None:
        self.visit(node.iter)
        self.visit(node.target)
        self._block(node.body, _bound(node.target))
        self._block(node.orelse)

    def visit_With(self, node: ast.With) -> None:
        for item in node.items:
            self.visit(item)
        self._block(node.body, *(_bound(item.optional_vars) for item in node.items))

    def visit_If(self, node: ast.If | ast.While) -> None:
        self.visit(node.test)
        self._block(node.body)
        self._block(node.orelse)

    def visit_Try(self, node: ast.Try) -> None:
        for block in (node.body + node.orelse, node.handlers, node.finalbody):
            self._block(block)

    visit_While = visit_If

    def visit_Call(self, node: ast.Call) -> None:
        method = node.func.attr if isinstance(node.func, ast.Attribute) else ""
        if method in _MUTATORS or any(keyword.arg == "inplace" for keyword in node.keywords):
            self._change(_root(node.func))
        if method in ("run_line_magic", "run_cell_magic"):  # `%time x = f()` holds code as text
            for argument in node.args[1:]:
                with suppress(SyntaxError, ValueError):
                    self.visit(ast.parse(str(getattr(argument, "value", ""))))
        self.generic_visit(node)

    def generic_visit(self, node: ast.AST) -> None:
        if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
            self._change(_root(node))
        if name := _declared(node):
            self._bind(name)
        outer = self._local
        if isinstance(node, _SCOPES):
            body = node.body if isinstance(node.body, list) else [node.body]
            for child in ast.iter_child_nodes(node):  # defaults, decorators and bases belong to the scope around it
                if child not in body:
                    self.visit(child)
            inside = list(_own_nodes(node))
            shared = {name for each in inside if isinstance(each, ast.Global) for name in each.names}
            own, before = set(map(_local_name, inside)) - shared, set(self.rebinds)
            # A class's names hide nothing from its methods.
            self._local = outer if isinstance(node, ast.ClassDef) else (outer | own) - shared
            for child in body:
                self.visit(child)
            self.rebinds -= own - before
        else:
            if isinstance(node, _COMPREHENSIONS):
                self.visit(node.generators[0].iter)
                self._local |= {name for generator in node.generators for name in _bound(generator.target)}
            super().generic_visit(node)
        self._local = outer

    def _block(self, statements: Sequence[ast.AST], *given: set[str]) -> None:
        """What it sets counts only within it, since it may not run, or not to its end."""
        outer, self._settled = self._settled, self._settled.union(*given)
        for statement in statements:
            self.visit(statement)
            self._settled |= _bound(statement)
        self._settled = outer

    def _read(self, name: str) -> None:
        if name and name not in self._local and name not in self._settled:
            self.reads.add(name)

    def _bind(self, name: str) -> None:
        if name not in self._local:
            self.rebinds.add(name)

    def _change(self, name: str) -> None:
        if name and name not in self._local:
            self.changes.add(name)


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """Without what is inside the scopes within it."""
    for child in ast.iter_child_nodes(scope):
        if not (isinstance(scope, ast.comprehension) and child is scope.target):
            yield child
            yield from () if isinstance(child, _SCOPES) else _own_nodes(child)


def _local_name(node: ast.AST) -> str:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return name
    return _declared(node)


def _declared(node: ast.AST) -> str:
    if isinstance(node, ast.alias):
        return (node.asname or node.name).partition(".")[0]
    named = (
        ast.FunctionDef,
        ast.AsyncFunctionDef,
        ast.ClassDef,
        ast.ExceptHandler,
        ast.MatchAs,
        ast.MatchStar,
    )
    return node.name or "" if isinstance(node, named) else ""


def _bound(node: ast.AST | None) -> set[str]:
    match node:
        case ast.Name(id=name) | ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.AnnAssign(target=target, value=ast.expr()):
            return _bound(target)
        case ast.Assign(targets=parts) | ast.Tuple(elts=parts) | ast.List(elts=parts):
            return {name for part in parts for name in _bound(part)}
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return set(map(_declared, aliases))
    return set()


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
