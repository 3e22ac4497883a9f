// Has each SDK, with its default settings, ask brood about an order: streamed and not, all at once. The answer needs
// the function get_order, which asks the server at ORDERS_URL. Prints each exchange's typed object as JSON.
import { openai as vercelOpenAI } from "@ai-sdk/openai";
import { HumanMessage } from "@langchain/core/messages";
import { tool as langChainTool } from "@langchain/core/tools";
import { ChatOpenAI } from "@langchain/openai";
import * as agents from "@openai/agents";
import * as vercel from "ai";
import OpenAI from "openai";
import { zodFunction, zodResponseFormat, zodResponsesFunction, zodTextFormat } from "openai/helpers/zod";
import { z } from "zod";

const model = "brood";
const name = "get_order";
const description = "Where an order is";
const parameters = z.object({ id: z.string() });
const Answer = z.object({ status: z.string() });
const getOrder = async ({ id }) => (await fetch(`${process.env.ORDERS_URL}/${id}`)).text();

async function drain(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}

async function responses(question, streamed) {
  const api = new OpenAI().responses;
  const tools = [zodResponsesFunction({ name, description, parameters })];
  let turn = { input: question };
  for (;;) {
    const request = { model, tools, text: { format: zodTextFormat(Answer, "answer") }, ...turn };
    const response = await (streamed ? api.stream(request).finalResponse() : api.parse(request));
    const call = response.output.find((item) => item.type === "function_call");
    if (!call) return response.output_parsed;
    const output = await getOrder(call.parsed_arguments);
    const input = [{ type: "function_call_output", call_id: call.call_id, output }];
    turn = { previous_response_id: response.id, input };
  }
}

async function completions(question, stream) {
  const runner = new OpenAI().chat.completions.runTools({
    model,
    stream,
    messages: [{ role: "user", content: question }],
    tools: [zodFunction({ name, description, parameters, function: getOrder })],
    response_format: zodResponseFormat(Answer, "answer"),
  });
  return (await runner.finalChatCompletion()).choices[0].message.parsed;
}

async function agentsSDK(question, stream) {
  const tools = [agents.tool({ name, description, parameters, execute: getOrder })];
  const agent = new agents.Agent({ name: "desk", instructions: "Be brief.", model, tools, outputType: Answer });
  const result = await agents.run(agent, question, { stream });
  if (stream) await drain(result);
  return result.finalOutput;
}

const vercelSDK = (languageModel) => async (question, streamed) => {
  const result = await (streamed ? vercel.streamText : vercel.generateText)({
    model: languageModel,
    prompt: question,
    tools: { [name]: vercel.tool({ description, inputSchema: parameters, execute: getOrder }) },
    output: vercel.Output.object({ schema: Answer }),
    stopWhen: vercel.stepCountIs(5),
  });
  return result.output;
};

const langChain = (settings) => async (question, streamed) => {
  const tool = langChainTool(getOrder, { name, description, schema: parameters });
  const format = { type: "json_schema", json_schema: { name: "answer", schema: z.toJSONSchema(Answer) } };
  const chat = new ChatOpenAI({ model, ...settings }).bindTools([tool], { response_format: format });
  const join = (chunks) => chunks.reduce((whole, chunk) => whole.concat(chunk));
  for (const messages = [new HumanMessage(question)]; ; ) {
    const reply = streamed ? join(await drain(await chat.stream(messages))) : await chat.invoke(messages);
    if (reply.tool_calls.length === 0) return Answer.parse(JSON.parse(reply.text));
    messages.push(reply, await tool.invoke(reply.tool_calls[0]));
  }
};

const clients = {
  "npm-responses": responses,
  "npm-completions": completions,
  "npm-agents": agentsSDK,
  "vercel-responses": vercelSDK(vercelOpenAI(model)),
  "vercel-completions": vercelSDK(vercelOpenAI.chat(model)),
  "langchain-responses": langChain({ useResponsesApi: true }),
  "langchain-completions": langChain({}),
};
const exchanges = Object.entries(clients).flatMap(([client, ask]) =>
  ["whole", "streamed"].map(async (form) => {
    const id = `${client}-${form}`;
    return [id, await ask(`Where is order ${id}?`, form === "streamed")];
  }),
);
console.log(JSON.stringify(Object.fromEntries(await Promise.all(exchanges))));
