import { setTimeout } from "node:timers/promises";

import { status, type ServiceError } from "@grpc/grpc-js";
import {
  OrchestrationStatus,
  TaskHubGrpcClient,
  TaskHubGrpcWorker,
  type OrchestrationState,
} from "@microsoft/durabletask-js";

import { OPEN_ACCOUNTS, TRANSFER, getAccountId, registerBank, type Account, type Order, type Progress } from "./bank.ts";
import { getConnectionOptions } from "./connection.ts";

// The Go bank uses the same id, so each terminates the other's unfinished run.
const RUN_ID = "bank-transfer";
const CONNECT_TIMEOUT_SECONDS = 5;

/** Opens two accounts, transfers money between them, and prints each step. */
export async function runScenario(endpoint: string, token: string | undefined): Promise<void> {
  console.log(`Connecting to endpoint: ${endpoint}, taskHub: default`);
  const options = getConnectionOptions(endpoint, token);
  const client = new TaskHubGrpcClient(options);
  // This runs first because a worker only logs a connection failure.
  await terminatePreviousRun(client, endpoint);

  // With filters the worker receives only its own work items, so it can share a server with other apps.
  const worker = new TaskHubGrpcWorker({ ...options, workItemFilters: "auto" });
  registerBank(worker);
  await worker.start();
  console.log("Worker started successfully");

  console.log("\n--- Initializing accounts ---");
  await client.scheduleNewOrchestration(OPEN_ACCOUNTS, { alice: 1000, bob: 500 }, RUN_ID);
  await waitForCompletion(client);
  await printBalances(client);

  console.log("\n--- Running transfer orchestration ---");
  await runAndPrintTransfer(client, { from: "alice", to: "bob", amount: 250 });

  console.log("\n--- Final balances ---");
  await printBalances(client);

  console.log("\n--- Cleaning up ---");
  await Promise.all([worker.stop(), client.stop()]);
  console.log("Worker stopped");
}

/** A transfer that an earlier run left unfinished would otherwise complete now and change the new balances. */
async function terminatePreviousRun(client: TaskHubGrpcClient, endpoint: string): Promise<void> {
  const unreachableError = new Error(`no server answers at ${endpoint}; start one with "perdure serve", or name another with --endpoint`);
  const timeout = setTimeout(CONNECT_TIMEOUT_SECONDS * 1000, undefined, { ref: false }).then(() => Promise.reject(unreachableError));
  try {
    await Promise.race([client.terminateOrchestration(RUN_ID, "the scenario starts over"), timeout]);
  } catch (error) {
    switch ((error as Partial<ServiceError>).code) {
      case status.NOT_FOUND:
        return;
      case status.UNAVAILABLE:
        throw unreachableError;
      case status.UNAUTHENTICATED:
      case status.PERMISSION_DENIED:
        throw new Error(`check PERDURE_TOKEN: ${(error as ServiceError).details}`);
      default:
        throw error;
    }
  }
}

async function waitForCompletion(client: TaskHubGrpcClient): Promise<OrchestrationState> {
  const run = await client.waitForOrchestrationCompletion(RUN_ID);
  if (run?.runtimeStatus !== OrchestrationStatus.COMPLETED) {
    throw new Error(`${RUN_ID} did not complete: ${run?.failureDetails?.message ?? "it was terminated or purged"}`);
  }
  return run;
}

async function printBalances(client: TaskHubGrpcClient): Promise<void> {
  for (const name of ["Alice", "Bob"]) {
    const entity = await client.getEntity<Account>(getAccountId(name.toLowerCase()));
    console.log(`${name} balance: ${entity?.state?.balance ?? 0}`);
  }
}

async function runAndPrintTransfer(client: TaskHubGrpcClient, order: Order): Promise<void> {
  console.log(`Transfer orchestration started: ${await client.scheduleNewOrchestration(TRANSFER, order, RUN_ID)}`);
  const { serializedCustomStatus = "", serializedOutput = "" } = await waitForCompletion(client);
  const progress = JSON.parse(serializedCustomStatus) as Progress;
  console.log(`In critical section: ${String(progress.inSection)}`);
  console.log(`Locked entities: ${progress.locked.join(", ")}`);
  console.log(`From account balance: ${progress.fromBalance}`);
  console.log(`To account balance: ${progress.toBalance}`);
  console.log(`Transfer completed: ${serializedOutput}`);
}
