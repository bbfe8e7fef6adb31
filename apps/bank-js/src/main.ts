// Moves money between two durable accounts, with Microsoft's SDK against a Perdure server.
import { parseArgs } from "node:util";

import { runScenario } from "./scenario.ts";

const USAGE = `Usage: npm start -- [--endpoint HOST:PORT]

The endpoint defaults to PERDURE_ENDPOINT, and then to localhost:4001.
The server's token, if it has one, goes in PERDURE_TOKEN.`;

try {
  const { values } = parseArgs({ options: { endpoint: { type: "string" }, help: { type: "boolean", short: "h" } } });
  if (values.help) {
    console.log(USAGE);
  } else {
    const endpoint = [values.endpoint, process.env.PERDURE_ENDPOINT].find(Boolean) ?? "localhost:4001";
    await runScenario(endpoint, process.env.PERDURE_TOKEN);
  }
} catch (error) {
  console.error(`bank-js: ${error instanceof Error ? error.message : String(error)}`);
  // A worker or a call in progress would keep the process alive.
  process.exit(1);
}
