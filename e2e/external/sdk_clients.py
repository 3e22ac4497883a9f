"""Does what sdk_clients.js does, with OpenAI's Python packages."""

import asyncio
import json
import os

import agents
import httpx
import openai
import pydantic

MODEL = "brood"


class Answer(pydantic.BaseModel):
    status: str


class Order(pydantic.BaseModel):
    id: str


TOOLS = [openai.pydantic_function_tool(Order, name="get_order")]


async def get_order(id: str) -> str:
    """Where an order is."""
    async with httpx.AsyncClient(timeout=None) as http:
        return (await http.get(f"{os.environ['ORDERS_URL']}/{id}")).text


async def responses(question, streamed):
    client = openai.AsyncOpenAI()
    items = [{"role": "user", "content": question}]
    while True:
        request = dict(model=MODEL, input=items, tools=TOOLS, text_format=Answer)
        if streamed:
            async with client.responses.stream(**request) as stream:
                response = await stream.get_final_response()
        else:
            response = await client.responses.parse(**request)
        call = next((item for item in response.output if item.type == "function_call"), None)
        if call is None:
            return response.output_parsed
        output = await get_order(call.parsed_arguments.id)
        items += [*response.output, {"type": "function_call_output", "call_id": call.call_id, "output": output}]


async def completions(question, streamed):
    client = openai.AsyncOpenAI()
    messages = [{"role": "user", "content": question}]
    while True:
        request = dict(model=MODEL, messages=messages, tools=TOOLS, response_format=Answer)
        if streamed:
            async with client.chat.completions.stream(**request) as stream:
                completion = await stream.get_final_completion()
        else:
            completion = await client.chat.completions.parse(**request)
        message = completion.choices[0].message
        if not message.tool_calls:
            return message.parsed
        call = message.tool_calls[0]
        output = await get_order(call.function.parsed_arguments.id)
        messages += [message, {"role": "tool", "tool_call_id": call.id, "content": output}]


async def agents_sdk(question, streamed):
    tools = [agents.function_tool(get_order)]
    agent = agents.Agent(name="desk", instructions="Be brief.", model=MODEL, tools=tools, output_type=Answer)
    if not streamed:
        return (await agents.Runner.run(agent, question)).final_output
    result = agents.Runner.run_streamed(agent, question)
    async for _ in result.stream_events():
        pass
    return result.final_output


async def exchange(client, ask, form):
    id = f"python-{client}-{form}"
    answer = await ask(f"Where is order {id}?", form == "streamed")
    return id, answer.model_dump()


async def main():
    clients = {"responses": responses, "completions": completions, "agents": agents_sdk}
    exchanges = [exchange(client, ask, form) for client, ask in clients.items() for form in ["whole", "streamed"]]
    print(json.dumps(dict(await asyncio.gather(*exchanges))))


asyncio.run(main())
