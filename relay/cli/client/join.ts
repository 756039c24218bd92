import type { Client } from '../../client/client.ts';

/** An invite's link, the first owner's link, or a bare code, which is for the community in use. */
export function readLink(text: string): { url?: string; code: string; forOwner: boolean } {
  const link = /^https?:\/\//i.test(text.trim()) ? URL.parse(text.trim()) : undefined;
  if (!link) return { code: text.trim(), forOwner: false };
  const [, route, inHash] = /^#\/(claim|invite)\/([^/?]+)/.exec(link.hash) ?? [];
  return { url: link.origin, code: inHash ?? link.searchParams.get('invite') ?? '', forOwner: route === 'claim' };
}

export async function claimInvite(client: Client, code: string): Promise<void> {
  await client.signed('POST', '/api/invites/claim', { code });
}
