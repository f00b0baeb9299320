"""A scripted Anthropic Messages API. Usage: anthropic_api.py [PORT]"""

import json
import os
from collections.abc import Iterable

import script
from script import Json, Step

# This API counts cached tokens apart from input_tokens.
USAGE = {
    "input_tokens": script.INPUT_TOKENS - script.CACHED_TOKENS,
    "cache_read_input_tokens": script.CACHED_TOKENS,
    "cache_creation_input_tokens": 0,
    "output_tokens": script.OUTPUT_TOKENS,
}


def usage_of(request: Json) -> Json:
    """Claude asks for titles in the background, so which of them it has counted is a matter of timing."""
    is_free = "MOCK_FREE_TITLES" in os.environ and not request.get("tools")
    return dict.fromkeys(USAGE, 0) if is_free else USAGE


def tool_call(verb: str, args: tuple) -> tuple[str, Json]:
    if verb == "run":
        return "Bash", {"command": args[0]}
    if verb == "write":
        return "Write", {"file_path": args[0], "content": args[1]}
    if verb == "edit":
        return "Edit", {"file_path": args[0], "old_string": args[1], "new_string": args[2]}
    if verb == "call":
        return args[0], args[1]
    return f"mcp__{args[0]}__{args[1]}", args[2]


def message(request: Json, **fields: object) -> Json:
    return {
        "id": script.new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": request.get("model"),
        "stop_sequence": None,
        **fields,
    }


class Anthropic(script.Api):
    error_event = "error"

    def position(self, request: Json) -> tuple[str, int]:
        prompt, calls = "", 0
        for entry in request["messages"]:
            content = entry["content"]
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                if block["type"] == "tool_use":
                    calls += 1
                elif entry["role"] == "user" and block["type"] == "text":
                    if not block["text"].lstrip().startswith("<"):  # Skip injected notes.
                        prompt, calls = block["text"], 0
        return prompt, calls

    def error(self, status: int, text: str) -> Json:
        kinds = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
        return {"type": "error", "error": {"type": kinds.get(status, "api_error"), "message": text}}

    def whole(self, request: Json) -> Json:
        if "count_tokens" in self.path:
            return {"input_tokens": script.INPUT_TOKENS}
        content = [{"type": "text", "text": "ok"}]
        return message(request, content=content, stop_reason="end_turn", usage=usage_of(request))

    def emit(self, kind: str, **fields: object) -> None:
        self.send_event({"type": kind, **fields}, kind)

    def stream(self, request: Json, events: Iterable[Step]) -> None:
        total = usage_of(request)
        usage = {**total, "output_tokens": min(1, total["output_tokens"])}
        self.emit("message_start", message=message(request, content=[], stop_reason=None, usage=usage))
        index, current = -1, None
        for verb, args in events:
            if verb == "say":
                block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": args[0]}
            elif verb == "think":
                block = {"type": "thinking", "thinking": "", "signature": "scripted"}
                delta = {"type": "thinking_delta", "thinking": args[0]}
            else:
                name, arguments = tool_call(verb, args)
                block = {"type": "tool_use", "id": script.new_id("toolu_"), "name": name, "input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
            if verb != current:
                if current:
                    self.emit("content_block_stop", index=index)
                index, current = index + 1, verb
                self.emit("content_block_start", index=index, content_block=block)
            self.emit("content_block_delta", index=index, delta=delta)
        if current:
            self.emit("content_block_stop", index=index)
        reason = "tool_use" if current in script.TOOL_STEPS else "end_turn"
        self.emit("message_delta", delta={"stop_reason": reason, "stop_sequence": None}, usage=total)
        self.emit("message_stop")


if __name__ == "__main__":
    script.serve(Anthropic)
