import type { AppInterest } from '../../../schema/apps.ts';
import type { ChannelAccess } from '../../../schema/grants.ts';

/** A program's channels in words. It tells a confined app from one whose feed alone is kept to some channels. */
export function describeAccess(
  { access, interest }: { access?: ChannelAccess<string> | null; interest?: AppInterest },
  nameOf = (id: string): string => id,
): string {
  if (access)
    return (
      [...access.write.map((id) => nameOf(id)), ...access.read.map((id) => `${nameOf(id)} (read only)`)].join(', ') ||
      'none'
    );
  const followed = interest?.channels?.map((id) => nameOf(id)).join(', ');
  return followed ? `all public (only its feed is kept to ${followed})` : 'all public';
}
