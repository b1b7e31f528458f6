"""A real kernel, spoken to as JupyterLab speaks to it."""

import os
import sys
import tempfile
import uuid

from jupyter_client import KernelManager


class Run:
    """One cell's execution, with its outputs as a front end would hold them."""

    def __init__(self, kernel, request_id):
        self.kernel, self.request_id = kernel, request_id
        self.messages = []
        self.outputs = []
        self.reply = None

    def receive(self, message):
        self.messages.append(message)
        kind, content = message["msg_type"], message["content"]
        if kind == "update_display_data":
            (output,) = (o for o in self.outputs if o.get("transient") == content["transient"])
            output["data"] = content["data"]
        elif kind in ("display_data", "execute_result", "stream", "error"):
            self.outputs.append(dict(content))

    def until(self, condition):
        while not condition():
            self.kernel.pump()
        return self

    def wait(self):
        self.until(lambda: any(m["content"].get("execution_state") == "idle" for m in self.messages))
        while self.reply is None:
            reply = self.kernel.client.get_shell_msg(timeout=60)
            if run := self.kernel.runs.get(reply["parent_header"]["msg_id"]):
                run.reply = reply["content"]
        return self

    def bundles(self, mime):
        return [output["data"][mime] for output in self.outputs if mime in output.get("data", {})]

    @property
    def markdown(self):
        return "\n\n".join(self.bundles("text/markdown"))

    @property
    def printed(self):
        return "".join(output.get("text", "") for output in self.outputs)

    @property
    def error(self):
        return next((output for output in self.outputs if "ename" in output), None)

    def widgets(self):
        """Waits for an approval, and returns the states of its widgets by their ids."""
        self.until(lambda: self.bundles("application/vnd.jupyter.widget-view+json"))
        opened = {m["content"]["comm_id"]: m["content"] for m in self.messages if m["msg_type"] == "comm_open"}
        closed = {m["content"]["comm_id"] for m in self.messages if m["msg_type"] == "comm_close"}
        return {key: content["data"]["state"] for key, content in opened.items() if key not in closed}

    def click(self, label):
        *_, button = (key for key, state in self.widgets().items() if state.get("description") == label)
        click = {"comm_id": button, "data": {"method": "custom", "content": {"event": "click"}}}
        self.kernel.client.shell_channel.send(self.kernel.client.session.msg("comm_msg", click))
        return self.until(lambda: button in self.kernel.closed_widgets)


class Kernel:
    transport = "ipc"  # over TCP, another test can take a port between its choice and its use

    def __init__(self, notebook=None, python=sys.executable, load=True, module="ipykernel_launcher", env=os.environ):
        self.manager = KernelManager(transport=self.transport)
        if self.transport == "ipc":
            self.manager.ip = f"{tempfile.gettempdir()}/kernel-{uuid.uuid4().hex[:12]}"
        self.manager.kernel_spec.argv = [python, "-m", module, "-f", "{connection_file}"]
        # ipykernel leaves out its capture of file descriptors when it sees that it is under pytest.
        environment = {name: value for name, value in env.items() if name != "PYTEST_CURRENT_TEST"}
        self.manager.start_kernel(env={**environment, "JPY_SESSION_NAME": str(notebook or "")})
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=60)
        self.runs, self.others, self.closed_widgets = {}, [], set()
        self.on_other = lambda message: None
        if load:
            assert not self.run("%load_ext diploid_kernel", cell="load").error

    def start(self, code, cell=..., stdin=True):
        """`cell` is the cell's id, by default a new one. None, as in a batch run or a console, sends none."""
        content = {"code": code, "silent": False, "store_history": True, "allow_stdin": stdin}
        metadata = {"cellId": uuid.uuid4().hex if cell is ... else cell} if cell else {}
        return self.request(content, metadata)

    def request(self, content, metadata):
        request = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(request)
        run = self.runs[request["msg_id"]] = Run(self, request["msg_id"])
        return run

    def run(self, code, **how):
        return self.start(code, **how).wait()

    def value(self, expression):
        run = self.run(f"print({expression}, end='')")
        assert not run.error, run.error
        return run.printed

    def complete(self, code):
        reply = self.client.complete(code, reply=True, timeout=60)["content"]
        return [code[: reply["cursor_start"]] + match for match in reply["matches"]]

    def pump(self):
        message = self.client.get_iopub_msg(timeout=60)
        if message["msg_type"] == "comm_close":  # from the background, it may name another cell as its parent
            self.closed_widgets.add(message["content"]["comm_id"])
        if run := self.runs.get(message["parent_header"].get("msg_id")):
            run.receive(message)
        else:
            self.others.append(message)
            self.on_other(message)

    def stop(self, now=True):
        self.client.stop_channels()
        if self.manager.has_kernel:
            self.manager.shutdown_kernel(now=now)
