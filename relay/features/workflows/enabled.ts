import { parseDocument } from 'yaml';

/** A definition's text with its `enabled` set, and its comments kept. */
export function withEnabled(source: string, enabled: boolean): string {
  const document = parseDocument(source);
  if (enabled) document.delete('enabled');
  else document.set('enabled', false);
  return document.toString({ lineWidth: 0 });
}
