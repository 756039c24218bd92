import type { Command, Option } from 'commander';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { callMethod, type Method, type MethodCall, Page, type ParamsOf, type ResultOf } from '../management/method.ts';
import { NO_CHANNEL } from '../management/params.ts';
import { hostOption, subcommand } from './arguments.ts';
import { print } from './output.ts';
import { openAccess, type Session, withSession } from './session.ts';

export interface CommandLineSlots {
  /** Adds its subcommands to `meridian`. */
  cli?(program: Command): void;
  /** Options for `community set`, which stores each as the setting of the same name. */
  readonly settingOptions?: readonly Option[];
}

/** The options of a command whose names are those of a method's parameter. */
export type OptionsOf<M extends Method, At extends number> = NonNullable<ParamsOf<M>[At]> & { host: string };

/** The exit statuses of a command. Without them, a result is a success and a refusal is a usage error. */
interface Statuses<Result> {
  readonly ofResult?: (result: Result) => number;
  readonly ofRefusal?: ReadonlyMap<Refusal, Failure['status']>;
}

/** The relay's features. `cli/program.ts` keeps them on the root command, where every subcommand finds them. */
export const featuresOf = (command: Command): MethodCall['features'] => command.optsWithGlobals().features;

export function onHost(parent: Command, name: string, description: string): Command {
  return subcommand(parent, name, description).addOption(hostOption());
}

/** A method's result, or if that comes in pages, the items of them all. */
async function callToEnd<M extends Method>(
  call: MethodCall,
  method: M,
  params: unknown[],
): Promise<ResultOf<M> | Refusal> {
  const pages: unknown[][] = [];
  for (let after: string | undefined; pages.length === 0 || after !== undefined; ) {
    const result = await callMethod({ ...call, after }, method, params);
    if (!(result instanceof Page)) return result as ResultOf<M> | Refusal;
    pages.push(result.items);
    after = result.next;
  }
  return pages.flat() as ResultOf<M>;
}

/** Runs a management method as the operator, on the community of `--host`, and prints its result. */
export function run<M extends Method>(
  command: Command,
  method: M,
  params: ParamsOf<M>,
  describe: (result: ResultOf<M>) => string,
  { ofResult, ofRefusal }: Statuses<ResultOf<M>> = {},
): Promise<void> {
  const features = featuresOf(command);
  const run = async (session: Session): Promise<void> => {
    const { settings, database } = session;
    const access = await openAccess(session, command.opts<{ host: string }>().host);
    const act: MethodCall['act'] = (planner) => access.change(OPERATOR, planner);
    const call = { access, actor: OPERATOR, secret: database.secret, settings, features, act };
    const result = await callToEnd(call, method, params);
    if (result instanceof Refusal) {
      // `meridian chat` takes a channel's name, so people try it here too.
      const remedy = result === NO_CHANNEL ? ' Give its id, which `meridian channel list` shows.' : '';
      const message = `${result.cause[0].toUpperCase()}${result.cause.slice(1)}.${remedy}`;
      throw new Failure(ofRefusal?.get(result) ?? EXIT.usage, message);
    }
    print(command, result, describe);
    process.exitCode = ofResult?.(result);
  };
  return withSession(run, { features });
}

/** The action of a command that runs a method without parameters. */
export const running =
  <M extends Method>(
    method: [] extends ParamsOf<M> ? M : never,
    describe: (result: ResultOf<M>) => string,
    statuses?: Statuses<ResultOf<M>>,
  ) =>
  (_options: unknown, command: Command): Promise<void> =>
    run<M>(command, method, [] as ParamsOf<M>, describe, statuses);
