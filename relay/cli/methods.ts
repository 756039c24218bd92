import type { Command } from 'commander';
import { EXIT, Failure } from '../../schema/failure.ts';
import { OPERATOR } from '../../schema/grants.ts';
import { Refusal } from '../../schema/reasons.ts';
import { callMethod } from '../management/methods.ts';
import { hostOption } from './arguments.ts';
import { print } from './output.ts';
import { openLedger, withSession } from './session.ts';

export type Options = Record<string, unknown> & { host: string };

export function onHost(parent: Command, name: string, description: string): Command {
  return parent.command(name).description(description).addOption(hostOption());
}

/** Runs a management method as the operator, and prints its result. A refusal is a usage error unless it is listed. */
export function run<Result>(
  command: Command,
  name: string,
  params: unknown[],
  describe: (result: Result) => string,
  statuses?: ReadonlyMap<Refusal, Failure['status']>,
): Promise<Result> {
  return withSession(async (session) => {
    const ledger = await openLedger(session, command.opts<Options>().host);
    const result = await callMethod(
      {
        ledger,
        actor: OPERATOR,
        secret: session.database.secret,
        settings: session.settings,
        act: (planner) => ledger.change(OPERATOR, planner),
      },
      name,
      params,
    );
    if (result instanceof Refusal)
      throw new Failure(
        statuses?.get(result) ?? EXIT.usage,
        `${result.cause[0].toUpperCase()}${result.cause.slice(1)}.`,
      );
    print(command, result as Result, describe);
    return result as Result;
  });
}
