export const EXIT = { done: 0, failed: 1, usage: 2, tryLater: 75, config: 78 } as const;

export const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export type ExitStatus = (typeof EXIT)[keyof typeof EXIT];

/** An error for the operator: the message names the cause and the remedy, and the command ends with `status`. */
export class Failure extends Error {
  readonly status: ExitStatus;

  constructor(status: ExitStatus, message: string, options?: ErrorOptions) {
    super(message, options);
    this.status = status;
  }
}
