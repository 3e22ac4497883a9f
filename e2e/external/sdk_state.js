// Uses what brood stores for the SDKs: earlier items, conversations, files and resumable streams.
// Prints what each step got as JSON.
import { createOpenAI, openai as vercelOpenAI } from "@ai-sdk/openai";
import { Agent, OpenAIConversationsSession, run } from "@openai/agents";
import { generateText, streamText } from "ai";
import OpenAI, { toFile } from "openai";

const model = "brood";
const client = new OpenAI();
const got = {};

// Vercel's SDK sends a reference in place of an earlier reply.
const messages = [{ role: "user", content: "one" }];
const first = streamText({ model: vercelOpenAI(model), messages });
messages.push(...(await first.response).messages, { role: "user", content: "two" });
got.secondTurn = (await generateText({ model: vercelOpenAI(model), messages })).text;

// Its first attempt loses the connection, and the retry carries no mark.
let attempts = 0;
async function flakyFetch(url, request) {
  if (++attempts > 1) return fetch(url, request);
  const cause = await fetch(url, { ...request, signal: AbortSignal.timeout(500) }).catch((error) => error);
  throw new TypeError("fetch failed", { cause: new Error(cause.name) });
}
got.retried = (await generateText({ model: createOpenAI({ fetch: flakyFetch })(model), prompt: "slowly" })).text;

const session = new OpenAIConversationsSession();
const agent = new Agent({ name: "desk", model });
await run(agent, "one", { session });
got.session = (await run(agent, "two", { session })).finalOutput;

const started = await client.responses.create({ model, input: "one", background: true });
const resumed = client.responses.stream({ response_id: started.id, starting_after: 1 });
got.resumed = (await resumed.finalResponse()).output_text;

const file = await client.files.create({ file: await toFile(Buffer.from("text"), "a.txt"), purpose: "user_data" });
got.file = await (await client.files.content(file.id)).text();

console.log(JSON.stringify(got));
