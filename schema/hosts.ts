/** The names of the community that a first start creates. They mean nothing beyond this machine. */
export const LOCAL_HOSTS: readonly string[] = ['localhost', '127.0.0.1', '[::1]'];

/** Where others reach a community. Any host but this machine's is taken to be behind TLS. */
export function originOfHost(host: string, localPort: number): string {
  return LOCAL_HOSTS.includes(host) || host.endsWith('.localhost') ? `http://${host}:${localPort}` : `https://${host}`;
}

/** The host of a URL as communities are matched: without its port, case or trailing dot. */
export function hostOfUrl(url: string): string | undefined {
  const host = URL.parse(url)?.hostname.toLowerCase().replace(/\.$/, '');
  return host && host.length <= 253 && /^([a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])$/.test(host) ? host : undefined;
}

/** The host in a Host header. */
export function hostOfHeader(header: string): string | undefined {
  return /[/\\@?#\s]/.test(header) ? undefined : hostOfUrl(`http://${header}`);
}

/** The host of a relay's address as people write it: a URL, or a bare name. */
export function hostOfAddress(address: string): string | undefined {
  return hostOfUrl(address.includes('://') ? address : `http://${address}`);
}

/** Without the doubled and trailing slashes that come from joining a relay's URL to a path. */
export function tidyPath(path: string): string {
  return `/${path.split('/').filter(Boolean).join('/')}`;
}
