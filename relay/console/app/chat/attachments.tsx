import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { type Attachment, BLOB_URL } from '../../../client/media.ts';
import { request } from '../client/http.ts';
import { useLoad } from '../client/load.ts';
import { me } from '../client/session.ts';
import { downloadHeaders } from '../client/tokens.ts';
import { ExternalLink, formatBytes } from '../ui/data.tsx';
import { Close, Modal, Quiet, useAction } from '../ui/forms.tsx';
import { Problem } from '../ui/page.tsx';
import { Icon } from './icons.tsx';
import { dropUpload, retryUpload, uploads } from './state/uploads.ts';

interface Links {
  readonly url: string;
  readonly thumb?: string;
}

/** The largest size at which a picture is shown among the messages, in pixels. */
const [WIDEST, TALLEST] = [360, 260];

/** A member's links last for minutes, so each use asks for new ones. */
async function linksOf({ url, thumb }: Attachment): Promise<Links> {
  const [, , hash, search = ''] = BLOB_URL.exec(url) as string[];
  if (me.peek()) return request(`/media/link/${hash}${search}`, { headers: await downloadHeaders() });
  await request(`/${hash}${search}`, { method: 'HEAD' });
  return { url: `/${hash}${search}`, thumb: thumb && `/${hash}.thumb.webp${search}` };
}

/** A download that is sent on to the operator's object store would take the page's place, so that one gets a tab. */
async function save(attachment: Attachment, name: string): Promise<void> {
  const { url } = await linksOf(attachment);
  const { type } = await fetch(url, { redirect: 'manual', headers: { range: 'bytes=0-0' }, cache: 'no-store' });
  const how: Partial<HTMLAnchorElement> =
    type === 'opaqueredirect' ? { target: '_blank', rel: 'noreferrer' } : { download: name };
  Object.assign(document.createElement('a'), { href: url, ...how }).click();
}

/** Known before the picture has come, so that nothing moves when it does. */
function sizeOf({ dim }: Attachment): { width: number; height: number } | undefined {
  const [width, height] = (dim ?? '').split('x').map(Number);
  const scale = Math.min(1, WIDEST / width, TALLEST / height);
  return width > 0 && height > 0 ? { width: Math.ceil(width * scale), height: Math.ceil(height * scale) } : undefined;
}

export function Attached({ attachment }: { attachment: Attachment }): JSX.Element {
  const { value: links, error, reload } = useLoad(() => linksOf(attachment), [attachment.url]);
  const [large, setLarge] = useState<string>();
  const action = useAction();
  const name = attachment.alt || 'Attachment';
  if (error && BLOB_URL.exec(attachment.url)?.[1] !== location.hostname) {
    return (
      <p>
        <ExternalLink to={attachment.url} />
      </p>
    );
  }
  if (error) return <Problem error={new Error(`${name}: ${error.message}`)} retry={reload} />;
  const pictured = links ? links.thumb : attachment.thumb;
  const download = (): Promise<void> => action.run(() => save(attachment, name));
  const enlarge = (): Promise<void> => action.run(async () => setLarge((await linksOf(attachment)).url));
  return (
    <div>
      <button type="button" class="attachment" onClick={pictured ? enlarge : download} aria-busy={action.busy}>
        {pictured && <img src={links?.thumb} alt="" {...sizeOf(attachment)} />}
        <span>
          {!pictured && <Icon of="file" />}
          <bdi>{name}</bdi> {Number(attachment.size) > 0 && <small>{formatBytes(Number(attachment.size))}</small>}
        </span>
      </button>
      {action.error && <Problem error={action.error} />}
      {large && (
        <Modal title={name} close={() => setLarge(undefined)}>
          <img class="enlarged" src={large} alt={name} />
          <div class="row">
            <Close />
            <button type="button" onClick={download}>
              Download
            </button>
          </div>
        </Modal>
      )}
    </div>
  );
}

/** The files of a draft or an unsent message, each with its own state. With `onRemove`, each can be taken off. */
export function Files({ ids, onRemove }: { ids: readonly string[]; onRemove?(id: string): void }): JSX.Element | null {
  if (ids.length === 0) return null;
  const item = (id: string): JSX.Element | undefined => {
    const upload = uploads.all.get(id);
    if (!upload) return undefined;
    const { name, size, attachment, error } = upload;
    const remove = (): void => {
      onRemove?.(id);
      dropUpload(id);
    };
    return (
      <li key={id}>
        <Icon of="file" />
        <span>
          <bdi>{name}</bdi>
          <small class={error && 'failure'} role="status">
            {error ?? (attachment ? formatBytes(size) : 'Uploading…')}
          </small>
        </span>
        {error && onRemove && <Quiet onClick={() => retryUpload(id)}>Try again</Quiet>}
        {onRemove && (
          <button type="button" class="tool" aria-label={`Remove ${name}`} onClick={remove}>
            <Icon of="close" />
          </button>
        )}
      </li>
    );
  };
  return <ul class="files">{ids.map(item)}</ul>;
}
