/** An agent's code names its owner, so the claim that a key signs says what it consents to. */
export function agentCode(owner: string, secret: string): string {
  return `agent-of-${owner}-${secret}`;
}

/** The owner whose agent a key becomes by claiming this code. */
export function ownerInCode(code: string): string | undefined {
  return /^agent-of-([0-9a-f]{64})-/.exec(code)?.[1];
}
