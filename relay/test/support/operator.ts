import { OPERATOR } from '../../../schema/grants.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { CommunityAccess } from '../../core/access/community-access.ts';
import { callMethod } from '../../core/management/method.ts';
import { findMethod, methodsOf } from '../../core/management/methods.ts';
import { FEATURES } from '../../relay.ts';
import { readSettings } from '../../runtime/settings.ts';
import type { Deployment } from './deployment.ts';

/** The operator's hold on a community, in this process. The relay is not told what `operate` does. */
export async function operatorOf({ store, env }: Deployment, { id }: { id: number }) {
  const first = await store.directory.access(id, 0);
  const access = new CommunityAccess(store, first as NonNullable<typeof first>, readSettings(env).ceilings);
  async function operate(method: string, ...params: unknown[]) {
    const result = await callMethod(
      { access, actor: OPERATOR, features: FEATURES, act: (plan) => access.change(OPERATOR, plan) },
      findMethod(methodsOf(FEATURES), method),
      params,
    );
    if (result instanceof Refusal) throw new Error(result.message);
    return result;
  }
  return { access, operate };
}
