import { Metadata } from "@grpc/grpc-js";
import type { Logger, TaskHubGrpcClientOptions } from "@microsoft/durabletask-js";

const ignore = () => undefined;
const warningLogger: Logger = { error: console.error, warn: console.warn, info: ignore, debug: ignore };

/** Returns the options for a client or a worker. An empty or undefined token sends no authorization header. */
export function getConnectionOptions(endpoint: string, token: string | undefined): TaskHubGrpcClientOptions {
  return {
    hostAddress: endpoint,
    logger: warningLogger,
    metadataGenerator: () => {
      const metadata = new Metadata();
      if (token) {
        metadata.set("authorization", `Bearer ${token}`);
      }
      return Promise.resolve(metadata);
    },
  };
}
