"""A shop's help desk, on brood and OpenAI's SDK. See README.md."""

import json
import sys
from pathlib import Path
from urllib.parse import quote

from openai import OpenAI

# These two stand in for your database.
ORDERS = {("ann", "4711"): "shipped on Monday", ("bob", "4712"): "waiting for payment"}
CONVERSATIONS = Path("conversations.json")
conversations = json.loads(CONVERSATIONS.read_text()) if CONVERSATIONS.exists() else {}

GET_ORDER_TOOL = {
    "type": "function",
    "name": "get_order",
    "description": "The status of one of the customer's orders",
    "parameters": {
        "type": "object",
        "properties": {"id": {"type": "string"}},
        "required": ["id"],
        "additionalProperties": False,
    },
    "strict": True,
}


# The model names the order, and the program the customer. So nobody can talk it into showing another's.
def get_order(customer, id):
    return ORDERS.get((customer, id), "no such order")


def show(event):
    if event.type == "response.reasoning_summary_text.done":
        print(f"({event.text})", file=sys.stderr)
    elif event.type == "response.output_text.delta":
        print(event.delta, end="", flush=True)
    elif event.type == "response.output_text.done":
        print()


def ask(user, question, path=None):
    # All that this client makes belongs to the user: conversations, files, responses and the agent's notes.
    client = OpenAI(default_query={"user": user})
    if user not in conversations:
        conversations[user] = client.conversations.create().id
        CONVERSATIONS.write_text(json.dumps(conversations))
    content = [{"type": "input_text", "text": question}]
    if path:
        file = client.files.create(file=Path(path), purpose="user_data")
        content.append({"type": "input_file", "file_id": file.id})

    items = [{"role": "user", "content": content}]
    while items:
        with client.responses.stream(
            model="brood", conversation=conversations[user], input=items, tools=[GET_ORDER_TOOL]
        ) as stream:
            for event in stream:
                show(event)
            response = stream.get_final_response()
        # The calls may come from any sub-agent. Their tree waits until the next request brings the results.
        items = [
            {
                "type": "function_call_output",
                "call_id": call.call_id,
                "output": get_order(user, **json.loads(call.arguments)),
            }
            for call in response.output
            if call.type == "function_call"
        ]


def erase(user):
    OpenAI().delete(f"/users/{quote(user, safe='')}", cast_to=object)
    conversations.pop(user, None)
    CONVERSATIONS.write_text(json.dumps(conversations))
    print(f"Erased {user}.")


match sys.argv[1:]:
    case ["ask", user, question, *path] if user and len(path) < 2:
        ask(user, question, *path)
    case ["erase", user] if user:
        erase(user)
    case _:
        sys.exit("usage: app.py ask USER QUESTION [FILE] | erase USER")
