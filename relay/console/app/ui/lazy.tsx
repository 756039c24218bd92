import type { ComponentType, JSX } from 'preact';
import { useLoad } from '../client/load.ts';
import { Loading, Problem } from './page.tsx';

/** A browser remembers that an import failed, and an upgrade renames the files, so only a reload helps. */
const NOT_LOADED = new Error('This page could not be loaded. The relay may be away, or may have been upgraded.');
const loaded = new Map<unknown, ComponentType>();

/** A page whose code is fetched when it is first shown. */
export function Lazy({ load }: { load(): Promise<ComponentType> }): JSX.Element {
  const { error } = useLoad(async () => void loaded.set(load, await load()));
  const View = loaded.get(load);
  if (View) return <View />;
  return error ? <Problem error={NOT_LOADED} retry={() => location.reload()} /> : <Loading />;
}
