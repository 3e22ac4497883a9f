// The API's JSON form, as far as the console reads it. proto/brood/v1 is the reference.
// Enums are their full names, times are RFC 3339, 64-bit numbers are strings, and an unset message is absent.

/**
 * @typedef {{inputTokens: string, outputTokens: string, cacheReadTokens: string, cacheWriteTokens: string,
 *   costUsd: number, estimatedCostUsd: number, unpricedCalls: number, modelCalls: number}} Usage
 * @typedef {{id: string, prompt: string, detail: string, responseSchema: string, request: string}} Approval only a workflow's gate has a request
 * @typedef {{id: string, parentRunId: string, rootRunId: string, retryOf: string, agentId: string, sessionKey: string,
 *   label: string, task: string, model: string, state: string, waitReason: string, endReason: string, activity: string,
 *   reply: string, partial: string, error: string, createdAt: string, startedAt?: string, endedAt?: string,
 *   waitUntil?: string, usage?: Usage, treeUsage?: Usage, approval?: Approval, budget?: {maxCostUsd: number}}} Run
 * @typedef {{text?: string, toolCall?: {id: string, name: string, arguments: string, fault: string},
 *   toolResult?: {callId: string, text: string, isError: boolean}, childResult?: {run: Run},
 *   image?: {mediaType: string, data: string}, summary?: {text: string}, workflow?: {entry: string, args: string},
 *   workflowEvent?: {key: string, phase: string, text: string, runId: string}}} Part
 * @typedef {{role: string, parts: Part[], seq: number, time: string, model: string, usage?: Usage}} Message
 * @typedef {{runId: string, attempt: number, seq: number, offset: number, text: string}} Delta
 * @typedef {{runs: Run[], cursor: string, delta?: Delta}} Change
 * @typedef {{key: string, usage: Usage}} UsageRow
 */

/**
 * A page fills main. Its signal fires when the user leaves; args are the rest of the address.
 * @typedef {(main: HTMLElement, signal: AbortSignal, ...args: string[]) => void | Promise<void>} Page
 */
export {};
