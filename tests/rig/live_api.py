"""The scripted model APIs, with what only a live account sends. Usage: live_api.py codex|claude|gemini [PORT]"""

import json
import re
import sys

import anthropic_api
import gemini_api
import responses_api
import script
from script import Json

RESETS_AT = 2_000_000_000
USAGE_LIMIT = {
    "type": "usage_limit_reached",
    "message": "The usage limit has been reached",
    "plan_type": "plus",
    "resets_at": RESETS_AT,
}
QUOTA = {
    "status": "allowed_warning",
    "5h-utilization": "0.93",
    "5h-reset": str(RESETS_AT),
    "7d-utilization": "0.41",
    "7d-reset": str(RESETS_AT + 86_400),
    "reset": str(RESETS_AT),
    "representative-claim": "five_hour",
}
USED_UP = {"status": "rejected", "5h-utilization": "1.0"}
CODEX_USED_UP = {"used-percent": "100", "window-minutes": "300", "reset-at": str(RESETS_AT)}
THINKING_TOKENS = 3000


def quota_headers(quota: dict[str, str]) -> dict[str, str]:
    return {f"anthropic-ratelimit-unified-{name}": value for name, value in quota.items()}


class Codex(responses_api.Responses):
    """REROUTE in the prompt answers as another model. LIMIT answers that the usage limit is reached."""

    def answer(self, request: Json) -> None:
        self.prompt = responses_api.position(request.get("input", []))[0]
        if "LIMIT" in self.prompt:
            headers = {f"x-codex-primary-{name}": value for name, value in CODEX_USED_UP.items()}
            return self.send_json(429, {"error": USAGE_LIMIT}, headers)
        super().answer(request)

    def begin_events(self, headers: dict[str, str] | None = None) -> None:
        rerouted = {"openai-model": "gpt-5.2"} if "REROUTE" in self.prompt else {}
        super().begin_events((headers or {}) | rerouted)


class Claude(anthropic_api.Anthropic):
    """When a background task ends, the model carries on with the steps after `THEN:`, parted by `;;`.

    LIMIT in the prompt answers that the five-hour window is used up.
    """

    def answer(self, request: Json) -> None:
        if request.get("tools") and "LIMIT" in self.position(request)[0]:
            return self.send_json(429, self.error(429, "The limit is reached"), quota_headers(QUOTA | USED_UP))
        super().answer(request)

    def begin_events(self, headers: dict[str, str] | None = None) -> None:
        super().begin_events((headers or {}) | quota_headers(QUOTA))

    def position(self, request: Json) -> tuple[str, int]:
        prompt, calls, then = "", 0, None
        for entry in request["messages"]:
            content = entry["content"]
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                calls += block["type"] == "tool_use"
                if block["type"] != "text" or entry["role"] == "assistant":
                    continue
                text = block["text"]
                if "<task-notification>" in text:
                    if then is not None:
                        prompt, calls, then = then, 0, None
                elif entry["role"] == "user" and not text.lstrip().startswith(("<", "Tool loaded")):
                    prompt, calls = text, 0
                    if "THEN:" in prompt:
                        then = prompt.split("THEN:")[1].replace(";;", "\n")
        plan = re.search(r"/[\w/.-]+/plans/[\w-]+\.md", json.dumps(request["messages"]))
        return prompt.replace("PLANFILE", plan.group() if plan else "PLANFILE"), calls


if __name__ == "__main__":
    match sys.argv.pop(1):
        case "codex":
            script.serve(Codex, "/v1")
        case "claude":
            script.serve(Claude)
        case "gemini":
            # Google bills thoughts as output, and does not count them in `candidatesTokenCount`.
            total = gemini_api.USAGE["totalTokenCount"] + THINKING_TOKENS
            gemini_api.USAGE.update(thoughtsTokenCount=THINKING_TOKENS, totalTokenCount=total)
            script.serve(gemini_api.Gemini)
        case _:
            sys.exit(__doc__)
