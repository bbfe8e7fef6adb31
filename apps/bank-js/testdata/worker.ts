// A worker for the Go tests. It serves either the entities or the orchestrations, and a Go worker serves the rest.
import { TaskHubGrpcWorker } from "@microsoft/durabletask-js";

import { ENTITY, TRANSFER, registerBank } from "../src/bank.ts";
import { getConnectionOptions } from "../src/connection.ts";

const [endpoint = "", role] = process.argv.slice(2);
const workItemFilters = role === "entities" ? { entities: [{ name: ENTITY }] } : { orchestrations: [{ name: TRANSFER }] };
const worker = new TaskHubGrpcWorker({ ...getConnectionOptions(endpoint, undefined), workItemFilters });
registerBank(worker);
await worker.start();
