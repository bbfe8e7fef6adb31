import {
  EntityInstanceId,
  TaskEntity,
  whenAll,
  type OrchestrationContext,
  type Task,
  type TaskHubGrpcWorker,
} from "@microsoft/durabletask-js";

/** The entity's name, operations, state and errors are those of the Go bank, so either can serve it. */
export const ENTITY = "BankAccount";
export const OPEN_ACCOUNTS = "openAccounts";
/** Differs from the Go bank's "transfer", whose steps differ, so that neither replays the other's history. */
export const TRANSFER = "lockedTransfer";

export interface Account {
  balance: number;
}

export interface Order {
  from: string;
  to: string;
  amount: number;
}

/** The output of a transfer, with the balances after it succeeded or was rejected. */
export interface Receipt {
  success: boolean;
  fromBalance: number;
  toBalance: number;
  message: string;
}

/** A transfer's custom status: the balances that it read after locking both accounts. */
export interface Progress {
  inSection: boolean;
  locked: string[];
  fromBalance: number;
  toBalance: number;
}

export function getAccountId(key: string): EntityInstanceId {
  return new EntityInstanceId(ENTITY, key);
}

export function registerBank(worker: TaskHubGrpcWorker): void {
  worker.addNamedEntity(ENTITY, () => new BankAccount());
  worker.addNamedOrchestrator(OPEN_ACCOUNTS, openAccounts);
  worker.addNamedOrchestrator(TRANSFER, transfer);
}

// An error's name is sent as its failure type, which Go's errors.Is matches.
class InsufficientFunds extends Error {
  override name = "InsufficientFunds";
}

class InvalidAmount extends Error {
  override name = "InvalidAmount";
}

class BankAccount extends TaskEntity<Account> {
  open(balance: number): number {
    return (this.state.balance = balance);
  }

  balance(): number {
    return this.state.balance;
  }

  deposit(amount: number): number {
    if (!isValidAmount(amount) || !Number.isSafeInteger(this.state.balance + amount)) {
      throw new InvalidAmount(`cannot deposit ${amount}`);
    }
    return (this.state.balance += amount);
  }

  withdraw(amount: number): number {
    if (!isValidAmount(amount)) {
      throw new InvalidAmount(`cannot withdraw ${amount}`);
    }
    if (amount > this.state.balance) {
      throw new InsufficientFunds(`the balance is ${this.state.balance}, the amount ${amount}`);
    }
    return (this.state.balance -= amount);
  }

  protected override initializeState(): Account {
    return { balance: 0 };
  }
}

function isValidAmount(amount: number): boolean {
  return Number.isSafeInteger(amount) && amount > 0;
}

type Steps<Result> = AsyncGenerator<Task<unknown>, Result, unknown>;

/** Yields task and preserves its result type, which a bare `yield` loses. */
function* awaitTask<T>(task: Task<T>): Generator<Task<unknown>, T, unknown> {
  return (yield task) as T;
}

/** A client can only signal an entity. An orchestration can call one, so the client can awaitTask for the result. */
async function* openAccounts(ctx: OrchestrationContext, balances: Record<string, number>): Steps<void> {
  yield whenAll(Object.entries(balances).map(([key, balance]) => ctx.entities.callEntity(getAccountId(key), "open", balance)));
}

async function* transfer(ctx: OrchestrationContext, order: Order): Steps<Receipt> {
  if (order.from === order.to) {
    throw new Error("a transfer needs two different accounts");
  }
  const call = (key: string, operation: string, amount?: number) =>
    awaitTask(ctx.entities.callEntity<number>(getAccountId(key), operation, amount));

  const lock = yield* awaitTask(ctx.entities.lockEntities(getAccountId(order.from), getAccountId(order.to)));
  try {
    const before = { fromBalance: yield* call(order.from, "balance"), toBalance: yield* call(order.to, "balance") };
    const { inSection, lockedEntities = [] } = ctx.entities.isInCriticalSection();
    const locked = lockedEntities.map((id) => `${ENTITY}@${id.key}`);
    ctx.setCustomStatus({ inSection, locked, ...before } satisfies Progress);
    if (before.fromBalance < order.amount) {
      return { success: false, ...before, message: `The balance is ${before.fromBalance}, the amount ${order.amount}` };
    }

    const fromBalance = yield* call(order.from, "withdraw", order.amount);
    try {
      const toBalance = yield* call(order.to, "deposit", order.amount);
      return { success: true, fromBalance, toBalance, message: `Transferred ${order.amount} from ${order.from} to ${order.to}` };
    } catch (error) {
      // Compensate: a lock gives mutual exclusion, but no rollback.
      yield* call(order.from, "deposit", order.amount);
      throw error;
    }
  } finally {
    lock.release();
  }
}
