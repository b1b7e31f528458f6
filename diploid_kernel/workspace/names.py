"""Which variables a piece of code reads, rebinds and changes, as far as its text shows."""

import ast
from contextlib import suppress
from dataclasses import dataclass, field

_MUTATORS = frozenset(
    "append extend insert pop popitem remove clear sort reverse update add discard setdefault fill fit".split()  # noqa: SIM905
)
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
        for statement in tree.body:
            names.visit(statement)
            if isinstance(statement, ast.Assign | ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef):
                names._settled |= _bound(statement)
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
        outer, self._settled = self._settled, self._settled | _bound(node.target)
        for statement in node.body + node.orelse:
            self.visit(statement)
        self._settled = outer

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
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)):
            inside = list(ast.walk(node))
            shared = {name for each in inside if isinstance(each, ast.Global) for name in each.names}
            stored = {each.id for each in inside if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
            declared = {_declared(each) for each in inside} | {e.arg for e in inside if isinstance(e, ast.arg)}
            self._local |= (stored | declared) - shared
        elif isinstance(node, _COMPREHENSIONS):
            self.visit(node.generators[0].iter)
            self._local |= {name for generator in node.generators for name in _bound(generator.target)}
        super().generic_visit(node)
        self._local = outer

    def _read(self, name: str) -> None:
        if name and name not in self._local and name not in self._settled:
            self.reads.add(name)

    def _bind(self, name: str) -> None:
        if name not in self._local:
            self.rebinds.add(name)

    def _change(self, name: str) -> None:
        if name and name not in self._local:
            self.changes.add(name)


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


def _bound(node: ast.AST) -> set[str]:
    match node:
        case ast.Name(id=name) | ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.Assign(targets=parts) | ast.Tuple(elts=parts) | ast.List(elts=parts):
            return {name for part in parts for name in _bound(part)}
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return set(map(_declared, aliases))
    return set()


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
