import { z } from 'zod';
import type { Outgoing } from '../../../schema/outgoing.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { dotted, validate } from '../../../schema/validate.ts';
import type { Change } from '../../../schema/workspace.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import type { Stats } from '../../runtime/metrics/activity.ts';
import type { Settings } from '../../runtime/settings.ts';
import type { Action } from '../access/can.ts';
import type { CommunityAccess, Planner } from '../access/community-access.ts';
import { need } from '../access/roles.ts';
import type { Pod } from '../tenants/pod.ts';

/** Who calls a method, and on which community. The command line calls the same methods, as the operator. */
export interface MethodCall {
  readonly access: CommunityAccess;
  readonly actor: string;
  readonly settings: Settings;
  readonly features: Pod['features'];
  /** The deployment's secret. */
  readonly secret: Buffer;
  /** The `next` of the previous page, for a method that answers with a `Page`. */
  readonly after?: string;
  /** Only on a pod: the client for users' URLs. */
  readonly outgoing?: Outgoing;
  /** Only on a pod: whom a long answer is charged to. */
  readonly holder?: Holder;
  /** Only on a pod: the community's recent activity. */
  stats?(): Stats | Promise<Stats>;
  /** Plans and commits an act as the caller. */
  act<Result>(planner: Planner<Result>): Promise<Result | Refusal>;
}

/** Part of a method's list. While there is a `next`, the same call with that as its `after` goes on. */
export class Page<Item> {
  readonly items: Item[];
  readonly next: string | undefined;

  constructor(items: Item[], next: string | undefined) {
    this.items = items;
    this.next = next;
  }
}

type Planned = Change | Refusal | Promise<Change | Refusal>;
type Schema = z.ZodType<unknown[], unknown[]>;

/** A NIP-86 method. It checks the parameters that it is given, and resolves to its result or to a `Refusal`. */
export interface Method<Params extends Schema = Schema, Outcome = unknown> {
  (call: MethodCall, params: unknown[]): Promise<Outcome | Refusal>;
  readonly params: Params;
  /** What `methodFor` or `changing` requires of every caller. The reference shows it. */
  readonly needs?: Action;
}

/** What a caller sends to a method. */
export type ParamsOf<M extends Method> = z.input<M['params']>;
/** What a caller gets from a method that does not refuse. Pages are joined into one list. */
export type ResultOf<M extends Method> = Joined<Exclude<Awaited<ReturnType<M>>, Refusal>>;
type Joined<Result> = Result extends Page<infer Item> ? Item[] : Result;

/** An option goes by its name, and any other parameter by its place. */
function nameOf([place, ...within]: readonly PropertyKey[]): string {
  if (place === undefined) return 'parameters';
  return typeof within[0] === 'string' ? dotted(within) : dotted([`parameter ${Number(place) + 1}`, ...within]);
}

/** Defines a method. Its callers' types are inferred from `params` and from what `run` returns. */
export function method<Params extends Schema, Outcome>(
  params: Params,
  run: (call: MethodCall, ...params: z.output<Params>) => Outcome,
): Method<Params, Awaited<Outcome>> {
  const checked = async (call: MethodCall, given: unknown[]): Promise<Awaited<Outcome> | Refusal> => {
    // Clients write null for a parameter that they leave out.
    const parsed = validate(
      params,
      given.map((value) => value ?? undefined),
      nameOf,
    );
    return parsed instanceof Refusal ? parsed : await run(call, ...parsed);
  };
  return Object.assign(checked, { params });
}

/** Runs a method on a fresh view of the community's access. */
export async function callMethod<Outcome>(
  call: MethodCall,
  called: Method<Schema, Outcome>,
  params: unknown[],
): Promise<Outcome | Refusal> {
  await call.access.confirm();
  await call.holder?.queue(1);
  return called(call, params);
}

/** Commits the planned change, if the caller may do `needs`. */
export function change(
  { access, actor, act }: MethodCall,
  needs: Action,
  plan: () => Planned,
): Promise<true | Refusal> {
  return act<true>(async () => {
    const planned = need(access.view, actor, needs) ?? (await plan());
    return planned instanceof Refusal ? planned : { ...planned, result: true };
  });
}

const needing = <M extends Method>(needs: Action, defined: M): M => Object.assign(defined, { needs });

/** A method for callers who may do `needs` in the community. */
export const methodFor = <Params extends Schema, Outcome>(
  needs: Action,
  params: Params,
  run: (call: MethodCall, ...params: z.output<Params>) => Outcome,
) =>
  needing(
    needs,
    method(params, (call, ...given) => need(call.access.view, call.actor, needs) ?? run(call, ...given)),
  );

/** The same, without parameters. */
export const reading = <Outcome>(needs: Action, read: (call: MethodCall) => Outcome) =>
  methodFor(needs, z.tuple([]), read);

/** A method that commits one `change`. */
export const changing = <Params extends Schema>(
  needs: Action,
  params: Params,
  plan: (call: MethodCall, ...params: z.output<Params>) => Planned,
) =>
  needing(
    needs,
    method(params, (call, ...given) => change(call, needs, () => plan(call, ...given))),
  );
