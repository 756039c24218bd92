import type { Command } from 'commander';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { callMethod } from '../management/methods.ts';
import { Page } from '../management/page.ts';
import type { MethodCall } from '../management/params.ts';
import { hostOption } from './arguments.ts';
import { print } from './output.ts';
import { openAccess, withSession } from './session.ts';

export type Options = Record<string, unknown> & { host: string };

export function onHost(parent: Command, name: string, description: string): Command {
  return parent.command(name).description(description).addOption(hostOption());
}

/** A method's result, or if that comes in pages, the items of them all. */
async function callToEnd(call: MethodCall, name: string, params: unknown[]): Promise<unknown> {
  const pages: unknown[][] = [];
  for (let after: string | undefined; pages.length === 0 || after !== undefined; ) {
    const result = await callMethod({ ...call, after }, name, params);
    if (!(result instanceof Page)) return result;
    pages.push(result.items);
    after = result.next;
  }
  return pages.flat();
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
    const access = await openAccess(session, command.opts<Options>().host);
    const result = await callToEnd(
      {
        access,
        actor: OPERATOR,
        secret: session.database.secret,
        settings: session.settings,
        act: (planner) => access.change(OPERATOR, planner),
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
