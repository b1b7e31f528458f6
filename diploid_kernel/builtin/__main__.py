"""`python -m diploid_kernel.builtin starter|openai`"""

import argparse
import asyncio

from .session import Session
from .stdio import serve


def _session_type(engine: str) -> type[Session]:
    if engine == "starter":
        from .starter.session import StarterSession

        return StarterSession
    from .openai.session import OpenAISession

    return OpenAISession


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m diploid_kernel.builtin", description="An ACP agent on stdio.")
    parser.add_argument("engine", choices=["starter", "openai"])
    asyncio.run(serve(_session_type(parser.parse_args().engine)))
