"""An ACP agent that does what the prompt's last line says, for the days that real agents rarely have.

It takes no library, so it starts fast and can break the protocol. Flags choose what it offers; each
message that it receives is appended to the file named by --log.
"""

import argparse
import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--log")
parser.add_argument("--offer", default="resume,load,fork,close,models,modes,image")
parser.add_argument("--replies", help="a JSON file of steps, by the words that a prompt starts with")
parser.add_argument("--fault", default="")
parser.add_argument("--name", default="scripted")
FLAGS = parser.parse_args()
OFFERS = FLAGS.offer.split(",")
OPTIONS = [
    {"optionId": "first", "name": "Always", "kind": "allow_always"},
    {"optionId": "second", "name": "No", "kind": "reject_once"},
    {"optionId": "third", "name": "Yes", "kind": "allow_once"},
]

writing = threading.Lock()
request_ids = itertools.count()
answers = {}
cancelled = threading.Event()
selected = {"model": "small", "mode": "auto"}
servers = []
corrections = []


class Failure(Exception):
    pass


def write(line):
    with writing:
        sys.stdout.buffer.write(line.encode() + b"\n")
        sys.stdout.buffer.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}))


def request(method, params):
    number = next(request_ids)
    answers[number] = queue.Queue()
    send(id=number, method=method, params=params)
    return number


def mcp(method, params):
    from http.client import HTTPConnection

    (server,) = (server for server in servers if server["name"] == "diploid")
    connection = HTTPConnection(server["url"].split("/")[2])
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    connection.request("POST", "/mcp", json.dumps(message), {h["name"]: h["value"] for h in server["headers"]})
    return json.load(connection.getresponse())


def selectors():
    choices = {"model": ["small", "large", "large-fast"], "mode": ["auto", "default", "plan"]}
    if "old-models" in OFFERS:
        models = [{"modelId": name, "name": name.title()} for name in choices["model"]]
        modes = [{"id": name, "name": name.title()} for name in choices["mode"]]
        return {
            "models": {"currentModelId": selected["model"], "availableModels": models},
            "modes": {"currentModeId": selected["mode"], "availableModes": modes},
        }
    options = []
    for category, names in choices.items():
        if f"{category}s" in OFFERS:
            group = {"group": "g", "name": "G", "options": [{"value": n, "name": n.title()} for n in names]}
            option = {"id": f"the-{category}", "name": category, "category": category, "type": "select"}
            options.append({**option, "currentValue": selected[category], "options": [group]})
    return {"configOptions": options}


class Script:
    """Each method is a step that a prompt can name."""

    def __init__(self, session):
        self.session = session
        self.response = {"stopReason": "end_turn"}

    def update(self, update):
        send(method="session/update", params={"sessionId": self.session, "update": update})

    def say(self, *texts, kind="agent_message_chunk"):
        for text in texts:
            self.update({"sessionUpdate": kind, "content": {"type": "text", "text": text}})

    def think(self, text):
        self.say(text, kind="agent_thought_chunk")

    def repeat(self, text, times, pause=0):
        for _ in range(times):
            self.say(text)
            if pause and cancelled.wait(pause):
                return

    def unique(self):
        self.say(f"answer-{uuid.uuid4().hex}.")

    def flood(self, size):
        self.say("x" * size)

    def variable(self, name):
        self.say(os.environ.get(name, "unset"))

    def selection(self):
        self.say(f"{selected['model']} {selected['mode']}")

    def sleep(self, seconds):
        cancelled.wait(seconds)

    def wait_for(self, path):
        while not os.path.exists(path) and not cancelled.wait(0.02):
            pass

    def note_parent(self, path):
        Path(path).write_text(str(os.getppid()))

    def rights(self, *paths):
        """Say for each whether it is there to be read, and whether it or its folder can be written."""
        places = [(path, path if os.path.exists(path) else os.path.dirname(path)) for path in paths]
        self.say(json.dumps(["r" * os.access(path, os.R_OK) + "w" * os.access(at, os.W_OK) for path, at in places]))

    def ignore_cancel(self):
        signal.pause()

    def raw(self, line):
        write(line)

    def exit(self, status, words):
        print(words, file=sys.stderr, flush=True)
        os._exit(status)

    def fail(self, code, message):
        raise Failure(code, message)

    def respond(self, response):
        self.response = response

    def spawn(self):
        """One child stays in our process group and one leaves it; neither minds being asked to end."""
        code = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(120)"
        children = [subprocess.Popen([sys.executable, "-c", code], start_new_session=own) for own in (False, True)]
        self.say(f"pids {os.getpid()} {children[0].pid} {children[1].pid}.")

    def permission(self, *calls):
        """Ask for all of them at once, then say the answers."""
        params = ({"sessionId": self.session, "toolCall": call, "options": OPTIONS} for call in calls)
        for number in [request("session/request_permission", each) for each in params]:
            outcome = answers[number].get()["result"]["outcome"]
            kinds = {option["optionId"]: option["kind"] for option in OPTIONS}
            self.say(f"[{kinds.get(outcome.get('optionId'), outcome['outcome'])}] ")

    def withdraw(self, call):
        params = {"sessionId": self.session, "toolCall": call, "options": OPTIONS}
        number = request("session/request_permission", params)
        time.sleep(0.3)
        send(method="$/cancel_request", params={"requestId": number})
        self.say(f"error {answers[number].get()['error']['code']}")

    def quietly(self, name, arguments):
        assert not mcp("tools/call", {"name": name, "arguments": arguments})["result"]["isError"]

    def call(self, name, arguments=None):
        """Call one of the kernel's tools, and say the result's text."""
        request = {"name": name, "arguments": arguments or {}}
        result = mcp("tools/call", request).get("result") or {"content": [{"text": "cancelled"}]}
        self.say(" ".join(part.get("text", "[image]") for part in result["content"]) + "\n")

    def attempts(self, *texts):
        """Say the first now, and the next each time that the client objects."""
        self.say(texts[0])
        corrections[:] = texts[1:]

    def vendor_request(self):
        self.say(f"error {answers[request('craft/drain', {})].get()['error']['code']}")

    def run(self, prompt):
        last_line = prompt.strip().splitlines()[-1]
        for start, steps in json.loads(Path(FLAGS.replies).read_text()).items() if FLAGS.replies else ():
            if prompt.startswith(start):
                last_line = f"do {json.dumps(steps)}"
        if prompt.startswith("Summarise the conversation") and not last_line.startswith("do ["):
            self.say(f"summary-{uuid.uuid4().hex}.")
        elif corrections:
            self.say(corrections.pop(0))
        elif not last_line.startswith("do ["):
            self.say("You said: ", prompt)
        else:
            for name, *arguments in json.loads(last_line[3:]):
                getattr(self, name)(*arguments)
        return {"stopReason": "cancelled"} if cancelled.is_set() else self.response


def open_session(method, params):
    is_old = method in ("session/resume", "session/load")
    if FLAGS.fault == "login" and not Path(f"{FLAGS.log}.login").exists():
        raise Failure(-32000, "Authentication required")
    if is_old and FLAGS.fault == "forgetful":
        raise Failure(-32603, "No such session")
    if is_old and FLAGS.fault == "dies-on-load":
        os._exit(1)
    servers[:] = params.get("mcpServers", [])
    if "stdio" not in OFFERS and any(server["name"] == "diploid" for server in servers):
        mcp("ping", {})
    script = Script(params["sessionId"] if is_old else uuid.uuid4().hex)
    if method == "session/load":
        script.say("REPLAYED HISTORY")
        threading.Timer(0.02, script.say, ["LATE REPLAY"]).start()
    commands = [
        {"name": "compact", "description": "Shorten the context"},
        {"name": "status", "description": ""},
    ]
    announcement = {"sessionUpdate": "available_commands_update", "availableCommands": commands}
    threading.Timer(0.01, script.update, [announcement]).start()
    return selectors() if is_old else {"sessionId": script.session, **selectors()}


def handle(method, params):
    match method:
        case "initialize":
            if FLAGS.fault == "mute":
                print("waiting for a licence server", file=sys.stderr, flush=True)
                signal.pause()
            abilities = {name: {} for name in ("resume", "fork", "close", "delete", "systemPrompt") if name in OFFERS}
            return {
                "protocolVersion": 1,
                "agentInfo": {"name": FLAGS.name, "version": "1"},
                "agentCapabilities": {
                    "loadSession": "load" in OFFERS,
                    "sessionCapabilities": abilities,
                    "mcpCapabilities": {"http": "stdio" not in OFFERS},
                    "promptCapabilities": {"image": "image" in OFFERS},
                },
                "authMethods": [
                    {"id": "browser", "name": "Browser"},
                    {"id": "shell", "name": "Shell", "type": "terminal", "args": ["--login"]},
                ],
            }
        case "authenticate":
            Path(f"{FLAGS.log}.login").touch()
        case "session/new" | "session/resume" | "session/load" | "session/fork":
            return open_session(method, params)
        case "session/set_config_option":
            selected[params["configId"].removeprefix("the-")] = params["value"]
            return selectors()
        case "session/set_model" | "session/set_mode":
            category = method.removeprefix("session/set_")
            selected[category] = params[f"{category}Id"]
        case "session/prompt":
            return Script(params["sessionId"]).run(params["prompt"][-1]["text"])
    return {}


def answer(message):
    try:
        send(id=message["id"], result=handle(message["method"], message["params"]))
    except Failure as failure:
        send(id=message["id"], error=dict(zip(("code", "message"), failure.args, strict=True)))


for line in sys.stdin.buffer:
    if FLAGS.log:
        with open(FLAGS.log, "ab") as log:
            log.write(line)
    received = json.loads(line)
    if "method" not in received:
        answers.get(received["id"], queue.Queue()).put(received)
    elif received["method"] == "session/cancel":
        cancelled.set()
    elif "id" in received:
        cancelled.clear()
        threading.Thread(target=answer, args=[received], daemon=True).start()
if FLAGS.fault == "lingers":
    time.sleep(120)
os._exit(0)
