"""A scripted OpenAI chat completions API, with the tools of the agent that calls it. Usage: chat_api.py [PORT]"""

import json
import re
from collections.abc import Iterable

import script
from responses_api import patch
from script import Json, Step

# This API counts cached tokens inside prompt_tokens.
USAGE = {
    "prompt_tokens": script.INPUT_TOKENS,
    "prompt_tokens_details": {"cached_tokens": script.CACHED_TOKENS},
    "completion_tokens": script.OUTPUT_TOKENS,
    "total_tokens": script.INPUT_TOKENS + script.OUTPUT_TOKENS,
}


# Each agent's tools for `run`, `write` and `edit`: the name, then the names of the step's arguments.
# An agent is known by a tool, the key here, that only it offers.
TOOLS = {
    "run_shell_command": (  # Qwen
        "run_shell_command command",
        "write_file file_path content",
        "edit file_path old_string new_string",
    ),
    "read_bash": ("bash command", "create path file_text", "edit path old_str new_str"),  # Copilot
    "tree": ("shell command", "write path content", "edit path before after"),  # Goose
    "subagent": ("shell command", "write path content", "edit path oldString newString"),  # opencode 2
    "Execute": ("Execute command", "Create file_path content", "Edit file_path old_str new_str"),  # Droid
    "Bash": ("Bash command", "Write path content", "Edit path old_string new_string"),  # Kimi
    "run_typescript": ("bash command", "write_file path content", "edit file_path old_string new_string"),  # Vibe
    "run_commands": ("run_commands commands", "editor path new_text", "editor path old_text new_text"),  # Cline
}
OPENCODE = ("bash command", "write filePath content", "edit filePath oldString newString")
# Notes that agents add to a prompt, or send as a user's message of their own.
NOTES = re.compile(r"<(system[-_]reminder|turn-context|current_datetime)>.*?</\1>|</?user_input[^>]*>", re.S)


def tool_call(verb: str, args: tuple, request: Json) -> tuple[str, Json]:
    if verb == "call":
        return args[0], args[1]
    if verb == "mcp":
        return f"{args[0]}_{args[1]}", args[2]
    offered = {tool["function"]["name"]: tool["function"] for tool in request["tools"] if "function" in tool}
    tools = next((tools for mark, tools in TOOLS.items() if mark in offered), OPENCODE)
    name, *keys = tools[("run", "write", "edit").index(verb)].split()
    arguments = dict(zip(keys, args, strict=True))
    if name == "editor" and name not in offered:  # Cline gives GPT models a patch tool instead.
        header = f"*** Add File: {args[0]}" if verb == "write" else f"*** Update File: {args[0]}\n@@"
        sides = {"new": args[1]} if verb == "write" else {"old": args[1], "new": args[2]}
        return "apply_patch", {"input": patch(header, **sides)}
    if name == "run_commands":
        arguments["commands"] = [args[0]]
    if name == "Execute":
        arguments |= {"summary": "Run a scripted command", "riskLevelReason": "Scripted.", "riskLevel": "medium"}
    if name == "bash" and "run_typescript" not in offered:
        arguments["description"] = "Scripted command"
    return name, arguments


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
                if content := NOTES.sub("", content).strip():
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
                name, arguments = tool_call(verb, args, request)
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
