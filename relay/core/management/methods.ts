import { z } from 'zod';
import { Refusal } from '../../../schema/reasons.ts';
import { need } from '../access/roles.ts';
import { COMMUNITY_METHODS } from './community-methods.ts';
import { type Method, type MethodCall, method } from './method.ts';

export interface ManagementSlots {
  readonly name: string;
  /** Its NIP-86 methods, by name. */
  readonly methods?: Readonly<Record<string, Method>>;
}

/** The type of every method, by name, for clients such as the console. `relay.ts` merges the features' in. */
export interface Methods extends Readonly<typeof COMMUNITY_METHODS> {}

export function methodsOf(features: readonly ManagementSlots[]): ReadonlyMap<string, Method> {
  const all = [COMMUNITY_METHODS, ...features.map(({ methods }) => methods ?? {})];
  return new Map(all.flatMap((methods) => Object.entries<Method>(methods)));
}

/** The method that a client has named. For an unknown name, it is one that refuses. */
export function findMethod(methods: ReadonlyMap<string, Method>, name: string): Method {
  const unlisted = ({ access, actor }: MethodCall): string[] | Refusal => {
    if (name !== 'supportedmethods')
      return new Refusal('unsupported', `unknown method ${JSON.stringify(name.slice(0, 40))}`);
    // Clients show their controls for admins to whoever gets a list.
    return need(access.view, actor, 'moderate') ? [] : [...methods.keys()];
  };
  return methods.get(name) ?? method(z.array(z.unknown()), unlisted);
}
