"""A stand-in for Telegram's Bot API on loopback, and the phone at its other end. It refuses what Telegram refuses."""

import itertools
import json
import math
import re
import struct
import threading
import time
from contextlib import suppress
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

from .scripted import eventually

TOKEN = "7000000001:AAHstandInOnly0123456789abcdefghijk"
BOT = {"id": 7000000001, "is_bot": True, "first_name": "Notebook", "username": "notebook_bot"}
OWNER, COLLEAGUE, STRANGER, GROUP = 101, 102, 666, -1001

_STRUCTURED = {"entities", "reply_markup", "reply_parameters", "link_preview_options", "commands", "allowed_updates"}
_SCALARS = {"chat_id", "message_id", "offset", "limit", "timeout", "disable_notification"}
_STYLES = ("bold", "italic", "code", "pre", "text_link")


class Refusal(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        self.body |= {"parameters": parameters} if parameters else {}


def require(condition, description):
    if not condition:
        raise Refusal(400, f"Bad Request: {description}")


def utf16(text):
    return text.encode("utf-16-le")


def styled(message):
    """Each entity's type, and the text that it covers."""
    units = utf16(message["text"])
    spans = ((each["type"], 2 * each["offset"], 2 * each["length"]) for each in message["entities"])
    return [(kind, units[start : start + size].decode("utf-16-le")) for kind, start, size in spans]


def buttons(message):
    rows = message.get("reply_markup", {}).get("inline_keyboard", ())
    return {button["text"]: button["callback_data"] for row in rows for button in row}


def _user(number):
    return {"id": number, "is_bot": False, "first_name": f"User{number}"}


def _chat(number):
    return {"id": number, "type": "private" if number > 0 else "supergroup"}


class Methods:
    """Under the names that the Bot API gives them."""

    def __init__(self):
        self.changed = threading.Condition()
        self.updates, self.files, self.toasts = [], {}, {}
        self.messages = {}  # the bot's, as they are now
        self.menu, self.has_webhook, self.blocked_by = [], False, set()
        self._numbers, self._poll = itertools.count(1), None

    def getMe(self):
        return BOT

    def getUpdates(self, offset=0, limit=100, timeout=0, allowed_updates=()):
        if self.has_webhook:
            raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        self.updates = [update for update in self.updates if update["update_id"] >= offset]
        poll = self._poll = object()
        self.changed.notify_all()
        self.changed.wait_for(lambda: self.updates or self._poll is not poll, timeout)
        if self._poll is not poll:
            raise Refusal(409, "Conflict: terminated by other getUpdates request")
        return self.updates[:limit]

    def sendMessage(self, chat_id, reply_parameters=None, disable_notification=False, **content):
        return self._send(chat_id, reply_parameters, disable_notification, **self._content(**content))

    def editMessageText(self, chat_id, message_id, **content):
        message, content = self.messages.get(message_id), self._content(**content)
        require(message and message["chat"]["id"] == chat_id, "message to edit not found")
        require(message | content != message, "message is not modified: specified new message content and reply markup")
        message.update(content, edits=message["edits"] + 1)
        return self._public(message)

    def deleteMessage(self, chat_id, message_id):
        require(self.messages.pop(message_id, None), "message to delete not found")
        return True

    def sendPhoto(self, chat_id, photo, disable_notification=False):
        require(photo.startswith((b"\x89PNG", b"\xff\xd8")), "IMAGE_PROCESS_FAILED")
        sides = struct.unpack(">II", photo[16:24]) if photo.startswith(b"\x89PNG") else (1, 1)
        require(sum(sides) <= 10_000 and max(sides) <= 20 * min(sides), "PHOTO_INVALID_DIMENSIONS")
        return self._send(chat_id, None, disable_notification, photo_bytes=photo)

    def sendDocument(self, chat_id, document, disable_notification=False):
        return self._send(chat_id, None, disable_notification, document_bytes=document)

    def sendChatAction(self, chat_id, action):
        return True

    def answerCallbackQuery(self, callback_query_id, text=""):
        require(len(text) <= 200, "MESSAGE_TOO_LONG")
        self.toasts[callback_query_id] = text
        return True

    def setMyCommands(self, commands):
        require(len(commands) <= 100, "BOT_COMMANDS_TOO_MUCH")
        for each in commands:
            require(re.fullmatch(r"[a-z0-9_]{1,32}", each["command"]), "BOT_COMMAND_INVALID")
            require(0 < len(each["description"]) <= 256, "BOT_COMMAND_DESCRIPTION_INVALID")
        self.menu = [each["command"] for each in commands]
        return True

    def getFile(self, file_id):
        require(file_id in self.files, "invalid file_id")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"photos/{file_id}"}

    def _content(self, text="", entities=(), reply_markup=None, link_preview_options=None):
        """It takes no parse_mode: markup is never to be sent."""
        require(text.strip(), "message text is empty")
        require(len(utf16(text)) <= 2 * 4096, "message is too long")
        for each in entities:
            start, end = 2 * each["offset"], 2 * (each["offset"] + each["length"])
            require(each["type"] in _STYLES, "can't parse entities: unsupported type")
            require(0 <= start < end <= len(utf16(text)), "can't parse entities: entity ends after the end of the text")
            for edge in start, end:
                is_split = "\udc00" <= utf16(text)[edge : edge + 2].decode("utf-16-le", "surrogatepass") <= "\udfff"
                require(not is_split, "can't parse entities: entity is in a middle of a UTF-16 symbol")
        content = {"text": text.strip(), "entities": list(entities)[:100], "reply_markup": reply_markup or {}}
        require(all(0 < len(data.encode()) <= 64 for data in buttons(content).values()), "BUTTON_DATA_INVALID")
        return content | {"has_preview": "://" in text and not (link_preview_options or {}).get("is_disabled")}

    def _send(self, chat_id, reply, is_silent, **content):
        if chat_id in self.blocked_by:
            raise Refusal(403, "Forbidden: bot was blocked by the user")
        number = next(self._numbers)
        facts = {"message_id": number, "date": int(time.time()), "chat": _chat(chat_id), "from": BOT, "text": ""}
        seen = {"quotes": reply and reply["message_id"], "is_silent": is_silent, "edits": 0}
        self.messages[number] = facts | seen | content
        return self._public(self.messages[number])

    def _public(self, message):
        return {name: message[name] for name in ("message_id", "date", "chat", "from", "text")}


class BotApi(Methods):
    def __init__(self):
        super().__init__()
        self.calls = []  # (when, method), refused ones too
        self.refused = []  # descriptions of the 400s
        self.faults = {}  # method → the Refusal that it gets for now
        self.flooded_until = 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *details):
        self.rival_polls()
        self._server.shutdown()
        self._server.server_close()

    def call(self, name, arguments):
        (method,) = (each for each in vars(Methods) if each.lower() == name.lower())
        with self.changed:
            self.calls.append((time.time(), method))
            if method.startswith(("send", "edit")) and (wait := math.ceil(self.flooded_until - time.time())) > 0:
                raise Refusal(429, f"Too Many Requests: retry after {wait}", retry_after=wait)
            if fault := self.faults.get(method):
                raise fault
            try:
                return getattr(self, method)(**arguments)
            except Refusal as refusal:
                self.refused += [refusal.body["description"]] * (refusal.status == 400)
                raise

    def rival_polls(self):
        with self.changed:
            self._poll = None
            self.changed.notify_all()

    def push(self, **update):
        with self.changed:
            self.updates.append({"update_id": next(self._numbers), **update})
            self.changed.notify_all()
            return self.updates[-1]

    def write(self, text=None, user=OWNER, chat=None, reply_to=None, **more):
        """Returns the update."""
        message = {"message_id": next(self._numbers), "date": 1, "chat": _chat(chat or user), "from": _user(user)}
        message |= {"text": text} if text else {}
        message |= {"reply_to_message": self._public(reply_to)} if reply_to else {}
        return self.push(message=message | more)

    def upload(self, content, **facts):
        self.files[name := f"file{len(self.files)}"] = content
        return {"file_id": name, "file_unique_id": name, "file_size": len(content), **facts}

    def click(self, message, label, user=OWNER):
        """Returns what the phone then shows for a moment."""
        query = {"id": f"q{next(self._numbers)}", "from": _user(user), "chat_instance": "1"}
        self.push(callback_query=query | {"message": self._public(message), "data": buttons(message)[label]})
        return eventually(lambda: self.toasts.get(query["id"]))

    def shown(self, chat=OWNER):
        with self.changed:
            return [dict(message) for message in self.messages.values() if message["chat"]["id"] == chat]

    def texts(self, chat=OWNER):
        return [message["text"] for message in self.shown(chat)]

    def sees(self, words, chat=OWNER):
        """Waits for a message that has them."""
        return eventually(lambda: next((each for each in self.shown(chat) if words in each["text"]), None), 90)

    def question(self, chat=OWNER):
        return eventually(lambda: next(filter(buttons, self.shown(chat)), None), 90)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        token, _, method = self.path.removeprefix("/bot").partition("/")
        try:
            if token != TOKEN:
                raise Refusal(401, "Unauthorized")
            status, answer = 200, {"ok": True, "result": self.server.api.call(method, self._arguments(body))}
        except Refusal as refusal:
            status, answer = refusal.status, refusal.body
        self._respond(status, f"<html>{self.path}</html>".encode() if status == 502 else json.dumps(answer).encode())

    def do_GET(self):
        content = self.server.api.files.get(unquote(self.path).removeprefix(f"/file/bot{TOKEN}/photos/"))
        self._respond(200 if content else 404, content or b"{}")

    def log_message(self, *details):
        pass

    def _arguments(self, body):
        if (kind := self.headers.get("Content-Type", "")).startswith("multipart/"):
            parts = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body).get_payload()
            given = {p.get_param("name", header="Content-Disposition"): p.get_payload(decode=True) for p in parts}
        else:
            given = dict(parse_qsl(body.decode()))
        return {name: json.loads(value) if name in _STRUCTURED | _SCALARS else value for name, value in given.items()}

    def _respond(self, status, body):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)


def settings(api, **options):
    """A diploid.yaml with the bridge, at a pace for tests."""
    usual = {"users": [OWNER, COLLEAGUE], "groups": [GROUP], "api_url": api.url, "pace": 0.01}
    return json.dumps({"bridges": {"telegram": usual | options}})
