// The official A2A server, with an agent that asks a question and then works until POST /finish.
// It prints its address, each message that it gets, and each task that is cancelled.
import express from "express";
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, agentCardHandler, jsonRpcHandler } from "@a2a-js/sdk/server/express";

const working = new Map(); // from a task's id to what ends it

const executor = {
  async execute({ taskId, contextId, task, userMessage }, bus) {
    const text = userMessage.parts[0].content.value;
    console.log(`heard ${text}`);
    const update = (state, words) => {
      const message = words && { messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts: [{ text: words }] };
      const event = TaskStatusUpdateEvent.fromJSON({
        taskId,
        contextId,
        status: { state, message, timestamp: new Date().toISOString() },
      });
      bus.publish(AgentEvent.statusUpdate(event));
    };
    const status = { state: "TASK_STATE_SUBMITTED", timestamp: new Date().toISOString() };
    bus.publish(AgentEvent.task(task ?? Task.fromJSON({ id: taskId, contextId, status })));
    if (!task) return update("TASK_STATE_INPUT_REQUIRED", "Which colour?");
    update("TASK_STATE_WORKING", "Painting");
    const state = await new Promise((end) => working.set(taskId, end));
    working.delete(taskId);
    const artifact = { artifactId: "result", parts: [{ text: `painted ${text}` }] };
    bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact })));
    update(state);
    bus.finished();
  },
  async cancelTask(taskId) {
    console.log("cancelled");
    working.get(taskId)("TASK_STATE_CANCELED");
  },
};

const app = express();
const server = app.listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  const card = AgentCard.fromJSON({
    name: "Painter",
    description: "Paints things",
    version: "1",
    capabilities: { streaming: true },
    supportedInterfaces: [{ url: `${url}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  });
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  // The answer to the first message is never sent, as if its caller had died just then.
  let isFirst = true;
  app.use("/rpc", (_request, response, next) => {
    if (isFirst) response.end = () => console.log("answer withheld");
    isFirst = false;
    next();
  });
  app.use("/rpc", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  app.post("/finish", (_request, response) => {
    for (const end of working.values()) end("TASK_STATE_COMPLETED");
    response.end();
  });
  console.log(`${url} is ready`);
});
