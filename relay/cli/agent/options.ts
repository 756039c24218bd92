export const ASKERS = ['owner', 'members', 'anyone'] as const;
export const TOOLS = ['none', 'read', 'write'] as const;

export interface AgentOptions {
  readonly name?: string;
  readonly invite?: string;
  readonly channel?: string[];
  readonly from: (typeof ASKERS)[number];
  readonly approver?: string[];
  readonly tools: (typeof TOOLS)[number];
  readonly stream: boolean;
  readonly parallel: number;
  readonly programTurns: number;
  /** In seconds. */
  readonly timeout: number;
  readonly approvalTimeout: number;
}
