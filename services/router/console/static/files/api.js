// The calls for raw files, which are not among the API's JSON routes.
import { Refusal, send, urlOf } from "../api.js";
import { save } from "../ui/save.js";

/** @import { File as Entry, ListFilesResponse } from "brood/api" */
/** @typedef {{agent: string, user: string, project: string}} Folder */

const ROUTE = "/v1/agents/{agent}/files/{path}";

/** @param {{path: string}} entry */
export const nameOf = ({ path }) => path.slice(path.lastIndexOf("/") + 1);

/**
 * A folder that nothing has been put in yet is listed as empty.
 * @param {Folder} folder
 * @param {string} path of a directory, or "" for the folder itself
 * @param {{pageSize: number, pageToken: string}} page
 * @param {AbortSignal} signal
 * @returns {Promise<ListFilesResponse>}
 */
export async function listFiles(folder, path, page, signal) {
  try {
    const response = await send(urlOf(ROUTE, { ...folder, path, ...page }), { signal });
    const isFile = response.headers.has("Content-Disposition");
    if (!isFile) return await response.json();
    await response.body?.cancel();
    throw new Refusal(`${path} is a file, not a directory.`, response.status);
  } catch (error) {
    if (path === "" && error instanceof Refusal && error.status === 404) return { files: [], nextPageToken: "" };
    throw error;
  }
}

/**
 * @param {Folder} folder
 * @param {Entry} entry
 * @param {number} mostBytes
 * @param {AbortSignal} signal
 */
export async function readStart(folder, { path, size }, mostBytes, signal) {
  /** @type {HeadersInit} */
  const headers = Number(size) > mostBytes ? { Range: `bytes=0-${mostBytes - 1}` } : {};
  const response = await send(urlOf(ROUTE, { ...folder, path }), { signal, headers });
  return response.blob();
}

/**
 * Has the browser save a file. A plain link would not do, as it carries no pass.
 * @param {Folder} folder
 * @param {{path: string}} entry
 */
export async function download(folder, entry) {
  const response = await send(urlOf(ROUTE, { ...folder, path: entry.path }), {});
  save(await response.blob(), nameOf(entry));
}

/** @type {(folder: Folder, path: string, body: Blob) => Promise<unknown>} */
export const putFile = (folder, path, body) => send(urlOf(ROUTE, { ...folder, path }), { method: "PUT", body });

/** @type {(folder: Folder, path: string, recursive: boolean) => Promise<unknown>} */
export const removeFile = (folder, path, recursive) =>
  send(urlOf(ROUTE, { ...folder, path, recursive }), { method: "DELETE" });
