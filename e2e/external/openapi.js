// Checks an OpenAPI document against the specification, and has a generator write its types. Usage: openapi.js URL
import assert from "node:assert/strict";
import { createConfig, lintFromString } from "@redocly/openapi-core";
import openapiTS, { astToString } from "openapi-typescript";

const source = await (await fetch(process.argv[2])).text();
const rules = [
  "struct",
  "no-unresolved-refs",
  "no-unused-components",
  "no-identical-paths",
  "operation-operationId-unique",
  "operation-parameters-unique",
  "path-parameters-defined",
  "security-defined",
];
const config = await createConfig({ rules: Object.fromEntries(rules.map((rule) => [rule, "error"])) });
const problems = await lintFromString({ source, config });
assert.deepEqual(problems.map((problem) => `${problem.location[0].pointer}: ${problem.message}`), []);
console.log(astToString(await openapiTS(JSON.parse(source))));
