import { nowSeconds } from '../../../../schema/event.ts';
import { blossomToken, TOKEN_LIFE_SECONDS } from '../../../client/media.ts';
import { client } from './http.ts';
import { me } from './session.ts';

/** Git's and Blossom's tokens can be used again, which spares a signer a question for every file. */
function reused(make: () => Promise<string>): () => Promise<Record<string, string>> {
  let held: { key: string; until: number; token: Promise<string> } | undefined;
  return async (): Promise<Record<string, string>> => {
    const key = me.peek();
    if (!key) return {};
    if (held?.key !== key || held.until < nowSeconds())
      held = { key, until: nowSeconds() + TOKEN_LIFE_SECONDS / 2, token: make() };
    try {
      return { authorization: await held.token };
    } catch (error) {
      held = undefined;
      throw error;
    }
  };
}

export const gitHeaders = reused(() => client.httpToken('/git', 'GET'));
export const downloadHeaders = reused(() => blossomToken(client, 'get'));
