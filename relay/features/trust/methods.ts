import { z } from 'zod';
import { changing, reading } from '../../core/management/method.ts';
import { DEEPEST, webOf } from './web.ts';

const DEPTH = `a whole number from 0 to ${DEEPEST} is needed`;

export const TRUST_METHODS = {
  /**
   * Sets the depth of the [web of trust](who-may-write.md). Like the mode, it says who may write at all.
   * @params depth
   */
  settrustdepth: changing('own', z.tuple([z.int(DEPTH).min(0, DEPTH).max(DEEPEST, DEPTH)]), ({ access }, depth) => ({
    settings: { ...access.view.community.settings, trustDepth: depth },
  })),
  /** Shows the depth of the web of trust, and how many keys it admits. */
  gettrust: reading('manage', async ({ access }) => {
    const web = webOf(access);
    await web.refresh();
    const { mode, settings } = access.view.community;
    return { depth: settings.trustDepth ?? 0, mode, admitted: web.counts };
  }),
};
