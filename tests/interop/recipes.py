"""How to run each real agent offline against the mock model.

A recipe says where the model is and turns telemetry off. It never makes an agent ask before it acts:
that is the product's job, and the tests are there to prove it.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Recipe:
    command: str  # the name that our preset looks for on PATH
    program: str  # a pattern for the real thing, under node_modules
    other_model: str  # one to switch to: a part of both its ACP id and its API name
    env: dict[str, str]
    files: dict[str, str] = field(default_factory=dict)  # under HOME


GEMINI_QUIET = {
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def claude(url: str) -> Recipe:
    env = {
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
    }
    return Recipe("claude-agent-acp", ".bin/claude-agent-acp", "haiku", env)


def gemini(url: str) -> Recipe:
    env = {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    settings = GEMINI_QUIET | {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "gemini-2.5-pro"},
    }
    files = {".gemini/settings.json": json.dumps(settings)}
    return Recipe("gemini", ".bin/gemini", "gemini-3-flash-preview", env, files)


def opencode(url: str) -> Recipe:
    model = {
        "limit": {"context": 100_000, "output": 4000},
        "modalities": {"input": ["text", "image"], "output": ["text"]},
    }
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {"m1": model, "m2": model},
    }
    settings = {
        "autoupdate": False,
        "share": "disabled",
        "model": "mock/m1",
        "small_model": "mock/m1",
        "enabled_providers": ["mock"],
        "provider": {"mock": provider},
    }
    unwanted = "AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD CLAUDE_CODE EXTERNAL_SKILLS"
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in unwanted.split()}
    env |= {"OPENCODE_PURE": "1", "npm_config_offline": "true"}  # or it fetches its plugin package
    files = {".config/opencode/opencode.json": json.dumps(settings)}
    # Only its install script would link the platform's binary into .bin.
    return Recipe("opencode", "opencode-*-*/bin/opencode", "m2", env, files)


def codex(url: str) -> Recipe:
    settings = f"""
        model = "m1"
        model_provider = "mock"
        openai_base_url = "{url}/v1"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features.plugins = false
        features.apps = false

        [model_providers.mock]
        name = "mock"
        base_url = "{url}/v1"
        wire_api = "responses"
        env_key = "MOCK_KEY"
    """
    return Recipe("codex-acp", ".bin/codex-acp", "gpt-5.5", {"MOCK_KEY": "dummy"}, {".codex/config.toml": settings})


def qwen(url: str) -> Recipe:
    env = {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": f"{url}/v1"}
    model = {"baseUrl": f"{url}/v1", "envKey": "OPENAI_API_KEY", "generationConfig": {"modalities": {"image": True}}}
    settings = GEMINI_QUIET | {
        "security": {"auth": {"selectedType": "openai"}},
        "model": {"name": "m1"},
        "modelProviders": {"openai": [{"id": name, **model} for name in ("m1", "m2")]},
        "ui": {"enableFollowupSuggestions": False},
        "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
    }
    return Recipe("qwen", ".bin/qwen", "m2", env, {".qwen/settings.json": json.dumps(settings)})


RECIPES: dict[str, Callable[[str], Recipe]] = {
    recipe.__name__: recipe for recipe in (claude, gemini, opencode, codex, qwen)
}
