import { nowSeconds } from '../../../../schema/event.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { httpToken, tokenOf } from './http.ts';
import { me } from './session.ts';

const LIFE_SECONDS = 600;

/** Git's and Blossom's tokens can be used again, which spares a signer a question for every file. */
function reused(make: () => Promise<string>): () => Promise<Record<string, string>> {
  let held: { key: string; until: number; token: Promise<string> } | undefined;
  return async (): Promise<Record<string, string>> => {
    const key = me.peek();
    if (!key) return {};
    if (held?.key !== key || held.until < nowSeconds())
      held = { key, until: nowSeconds() + LIFE_SECONDS / 2, token: make() };
    try {
      return { authorization: await held.token };
    } catch (error) {
      held = undefined;
      throw error;
    }
  };
}

export function blossomToken(verb: 'get' | 'upload' | 'media', ...more: string[][]): Promise<string> {
  const tags = [['t', verb], ['server', location.hostname], ['expiration', `${nowSeconds() + LIFE_SECONDS}`], ...more];
  return tokenOf({ kind: Kind.blossomAuth, content: verb === 'get' ? 'Show attachments' : 'Upload a file', tags });
}

export const gitHeaders = reused(() => httpToken('/git', 'GET'));
export const downloadHeaders = reused(() => blossomToken('get'));
