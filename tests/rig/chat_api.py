"""A scripted OpenAI chat completions API, with opencode's tools. Usage: chat_api.py [PORT]"""

import json
from collections.abc import Iterable

import script
from script import Json, Step

# This API counts cached tokens inside prompt_tokens.
USAGE = {
    "prompt_tokens": script.INPUT_TOKENS,
    "prompt_tokens_details": {"cached_tokens": script.CACHED_TOKENS},
    "completion_tokens": script.OUTPUT_TOKENS,
    "total_tokens": script.INPUT_TOKENS + script.OUTPUT_TOKENS,
}


def tool_call(verb: str, args: tuple) -> tuple[str, Json]:
    if verb == "run":
        return "bash", {"command": args[0], "description": "Scripted command"}
    if verb == "write":
        return "write", {"filePath": args[0], "content": args[1]}
    if verb == "edit":
        return "edit", {"filePath": args[0], "oldString": args[1], "newString": args[2]}
    if verb == "call":
        return args[0], args[1]
    return f"{args[0]}_{args[1]}", args[2]


def envelope(request: Json, kind: str) -> Json:
    return {"id": script.new_id("chatcmpl-"), "object": kind, "created": 0, "model": request["model"]}


class Chat(script.Api):
    def position(self, request: Json) -> tuple[str, int]:
        prompt, calls = "", 0
        for entry in request["messages"]:
            calls += len(entry.get("tool_calls") or [])
            if entry["role"] == "user":
                content = entry["content"]
                if not isinstance(content, str):
                    content = "\n".join(part.get("text", "") for part in content)
                prompt, calls = content, 0
        return prompt, calls

    def error(self, status: int, text: str) -> Json:
        return {"error": {"message": text, "type": "scripted_error", "code": str(status)}}

    def whole(self, request: Json) -> Json:
        choice = {"index": 0, "message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
        return {**envelope(request, "chat.completion"), "choices": [choice], "usage": USAGE}

    def stream(self, request: Json, events: Iterable[Step]) -> None:
        head, reason = envelope(request, "chat.completion.chunk"), "stop"
        for verb, args in events:
            if verb == "say":
                delta = {"content": args[0]}
            elif verb == "think":
                delta = {"reasoning_content": args[0]}
            else:
                name, arguments = tool_call(verb, args)
                call = {
                    "index": 0,
                    "id": script.new_id("call_"),
                    "type": "function",
                    "function": {"name": name, "arguments": json.dumps(arguments)},
                }
                delta, reason = {"tool_calls": [call]}, "tool_calls"
            self.send_event({**head, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]})
        self.send_event({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
        self.send_event({**head, "choices": [], "usage": USAGE})
        self.wfile.write(b"data: [DONE]\n\n")


if __name__ == "__main__":
    script.serve(Chat)
