import type { Command } from 'commander';
import { readJson } from '../../schema/json.ts';
import { Refusal } from '../../schema/reasons.ts';
import { onHost, run } from '../core/command-line/methods.ts';
import { findMethod, methodsOf } from '../core/management/methods.ts';
import { FEATURES } from '../relay.ts';

/** A parameter is JSON if it reads as such, and otherwise text. */
function parameterArgument(text: string, earlier: unknown[] = []): unknown[] {
  const value = /^[0-9a-f]{64}$/.test(text) ? text : readJson(Buffer.from(text));
  return [...earlier, value instanceof Refusal ? text : value];
}

/** Also the way back in for an owner who has blocked their own address. */
export function addManageCommand(program: Command): void {
  onHost(program, 'manage', 'call any NIP-86 method as the operator')
    .argument('<method>', 'such as banpubkey; supportedmethods lists them')
    .argument('[params...]', 'text, or JSON', parameterArgument)
    .action((name: string, params: unknown[], _: unknown, command: Command) =>
      run(command, findMethod(methodsOf(FEATURES), name), params, (result) => JSON.stringify(result, null, 2)),
    );
}
