import { Audience, audienceIn, Visibility } from '../../../schema/audience.ts';
import { Kind } from '../../../schema/kinds.ts';
import type { SearchScope } from '../../../subsystems/search/index.ts';
import type { ReadPolicy } from '../../core/access/reader.ts';
import type { AccessView } from '../../core/access/view.ts';

/** Tells the index where not to look, so that a reader of one small channel does not pay for everyone else's. */
export function searchScopeOf(view: AccessView, reader: ReadPolicy): SearchScope {
  const sees = (audience: number): boolean =>
    reader.precheck({ audience, kind: Kind.comment, authorHint: -1 }) === true;
  const channels = view.channels.map(({ number }) => audienceIn(number, Visibility.contents));
  const audiences = channels.filter(sees);
  // Outside their channels, guests see what they wrote themselves and some profiles.
  if (!sees(Audience.everyone)) return { audiences, kinds: [Kind.profile], authors: reader.keys };
  if (2 * audiences.length >= channels.length) return { except: channels.filter((audience) => !sees(audience)) };
  return { audiences: [Audience.everyone, ...audiences], kinds: [], authors: [] };
}
