// A shop's help desk, on brood and OpenAI's SDK. See README.md.
import { createReadStream, existsSync, readFileSync, writeFileSync } from "node:fs";
import OpenAI from "openai";
import type { FunctionTool, ResponseInput, ResponseInputContent } from "openai/resources/responses/responses";

// These two stand in for your database.
const orders = [
  { id: "4711", customer: "ann", status: "shipped on Monday" },
  { id: "4712", customer: "bob", status: "waiting for payment" },
];
const CONVERSATIONS = "conversations.json";
const conversations = new Map<string, string>(
  existsSync(CONVERSATIONS) ? Object.entries(JSON.parse(readFileSync(CONVERSATIONS, "utf8"))) : [],
);
const saveConversations = () => writeFileSync(CONVERSATIONS, JSON.stringify(Object.fromEntries(conversations)));

const getOrderTool: FunctionTool = {
  type: "function",
  name: "get_order",
  description: "The status of one of the customer's orders",
  parameters: { type: "object", properties: { id: { type: "string" } }, required: ["id"], additionalProperties: false },
  strict: true,
};

// The model names the order, and the program the customer. So nobody can talk it into showing another's.
function getOrder(customer: string, { id }: { id: string }): string {
  return orders.find((order) => order.id === id && order.customer === customer)?.status ?? "no such order";
}

async function ask(user: string, question: string, path?: string) {
  // All that this client makes belongs to the user: conversations, files, responses and the agent's notes.
  const client = new OpenAI({ defaultQuery: { user } });
  if (!conversations.has(user)) {
    conversations.set(user, (await client.conversations.create()).id);
    saveConversations();
  }
  const conversation = conversations.get(user);
  const content: ResponseInputContent[] = [{ type: "input_text", text: question }];
  if (path) {
    const file = await client.files.create({ file: createReadStream(path), purpose: "user_data" });
    content.push({ type: "input_file", file_id: file.id });
  }

  let input: ResponseInput = [{ role: "user", content }];
  while (input.length > 0) {
    const response = await client.responses
      .stream({ model: "brood", conversation, input, tools: [getOrderTool] })
      .on("response.reasoning_summary_text.done", (event) => console.error(`(${event.text})`))
      .on("response.output_text.delta", (event) => process.stdout.write(event.delta))
      .on("response.output_text.done", () => console.log())
      .finalResponse();
    // The calls may come from any sub-agent. Their tree waits until the next request brings the results.
    input = response.output
      .filter((item) => item.type === "function_call")
      .map((call) => ({
        type: "function_call_output",
        call_id: call.call_id,
        output: getOrder(user, JSON.parse(call.arguments)),
      }));
  }
}

async function erase(user: string) {
  await new OpenAI().delete(`/users/${encodeURIComponent(user)}`);
  conversations.delete(user);
  saveConversations();
  console.log(`Erased ${user}.`);
}

const [command, user, question, path] = process.argv.slice(2);
if (command === "ask" && user && question) {
  await ask(user, question, path);
} else if (command === "erase" && user) {
  await erase(user);
} else {
  console.error("usage: app.ts ask USER QUESTION [FILE] | erase USER");
  process.exitCode = 2;
}
