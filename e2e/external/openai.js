// Asks brood through the official client, and prints what came back as JSON.
import OpenAI from "openai";

const client = new OpenAI();
const ask = (content, more, options) =>
  client.chat.completions.create({ model: "brood/main", messages: [{ role: "user", content }], ...more }, options);
const failure = (call) => call.then(() => "no error", (error) => `${error.status} ${error.code}`);
async function streamed(content) {
  let text = "";
  for await (const chunk of await ask(content, { stream: true })) text += chunk.choices[0].delta.content ?? "";
  return text;
}

console.log(JSON.stringify({
  models: (await client.models.list()).data.map((model) => model.id),
  plain: (await ask("go")).choices[0].message.content,
  streamed: await streamed("hi"),
  assembled: await client.chat.completions.stream({ model: "brood", messages: [{ role: "user", content: "hi" }] }).finalContent(),
  failed: await failure(ask("fail")),
  failedStream: await failure(streamed("fail")),
}));
