// Holds a conversation of two calls with a model server through each official client: the first
// reply calls a tool, and goes back as it came with the tool's result. Prints what was read as JSON.
import Anthropic from "@anthropic-ai/sdk";
import { Ollama } from "ollama";
import OpenAI from "openai";

const url = process.argv[2];
const model = "m";
const question = { role: "user", content: "go" };
const parameters = { type: "object", properties: { path: { type: "string" } } };
const chatTools = [{ type: "function", function: { name: "read", parameters } }];
const openai = new OpenAI({ baseURL: url + "/v1", apiKey: "key" });

async function chat() {
  const ask = (messages) =>
    openai.chat.completions
      .stream({ model, messages, tools: chatTools, stream_options: { include_usage: true } })
      .finalChatCompletion();
  const first = (await ask([question])).choices[0].message;
  const call = first.tool_calls[0];
  const second = await ask([question, first, { role: "tool", tool_call_id: call.id, content: "42" }]);
  return [JSON.parse(call.function.arguments), second.choices[0].message.content, second.usage.completion_tokens];
}

async function responses() {
  const tools = [{ type: "function", name: "read", parameters, strict: false }];
  const ask = (input) =>
    openai.responses.stream({ model, input, tools, store: false, include: ["reasoning.encrypted_content"] })
      .finalResponse();
  const first = await ask([question]);
  const call = first.output.find((item) => item.type === "function_call");
  const result = { type: "function_call_output", call_id: call.call_id, output: "42" };
  const second = await ask([question, ...first.output, result]);
  return [JSON.parse(call.arguments), second.output.at(-1).content[0].text, second.usage.output_tokens];
}

async function messages() {
  const client = new Anthropic({ baseURL: url, apiKey: "key" });
  const tools = [{ name: "read", input_schema: parameters }];
  const ask = (messages) => client.messages.stream({ model, messages, tools, max_tokens: 100 }).finalMessage();
  const { content } = await ask([question]);
  const call = content.find((block) => block.type === "tool_use");
  const result = { role: "user", content: [{ type: "tool_result", tool_use_id: call.id, content: "42" }] };
  const second = await ask([question, { role: "assistant", content }, result]);
  return [call.input, second.content[0].text, second.usage.output_tokens];
}

async function ollama() {
  const client = new Ollama({ host: url });
  const settings = { model, tools: chatTools, stream: true, truncate: false, options: { num_ctx: 4096 } };
  async function ask(messages) {
    const reply = { role: "assistant", content: "", tool_calls: [] };
    for await (const chunk of await client.chat({ ...settings, messages })) {
      reply.content += chunk.message.content;
      reply.tool_calls.push(...(chunk.message.tool_calls ?? []));
      if (chunk.done) return { reply, outputTokens: chunk.eval_count };
    }
  }
  const { reply } = await ask([question]);
  const call = reply.tool_calls[0];
  const result = { role: "tool", tool_name: "read", tool_call_id: call.id, content: "42" };
  const second = await ask([question, reply, result]);
  return [call.function.arguments, second.reply.content, second.outputTokens];
}

console.log(JSON.stringify({
  chat: await chat(),
  responses: await responses(),
  messages: await messages(),
  ollama: await ollama(),
}));
