// The text that one owner hands to the other. It opens nothing: the offer is for one host, which its maker calls back.
import { z } from 'zod';
import { relayUrl } from './link-methods.ts';

const OFFER_NEEDED = 'a whole offer, such as wss://relay.example.com/#channel=NAME&share=ID, is needed';

export const shareId = z.string().regex(/^[0-9a-f]{32}$/, "a share's id is needed");
export const channelId = z.string().max(1024);

const fields = z.object({ url: relayUrl, id: shareId, channel: channelId.min(1) });
type Offer = z.output<typeof fields>;

/** The id comes last, so that an offer that was cut short, or copied with a full stop, names no other channel. */
export const writeOffer = ({ url, id, channel }: Offer): string =>
  `${url}#${new URLSearchParams({ channel, share: id })}`;

export const offerText = z
  .string(OFFER_NEEDED)
  .max(12_000, OFFER_NEEDED)
  .transform((text) => {
    const [url, fragment] = text.trim().split('#');
    const named = new URLSearchParams(fragment);
    return fields.safeParse({ url, id: named.get('share'), channel: named.get('channel') }).data;
  })
  .pipe(z.custom<Offer>((offer) => offer !== undefined, OFFER_NEEDED));
