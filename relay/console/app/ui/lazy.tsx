import type { ComponentType, JSX } from 'preact';
import { useLoad } from '../client/load.ts';
import { Loading, Problem } from './page.tsx';

/** A browser remembers that an import failed, and an upgrade renames the files, so only a reload helps. */
const NOT_LOADED = new Error('This page could not be loaded. The relay may be away, or may have been upgraded.');

/** A page whose code is fetched when it is first shown. */
export function lazy(load: () => Promise<ComponentType>): ComponentType {
  let View: ComponentType | undefined;
  return function Lazy(): JSX.Element {
    const { error } = useLoad(async () => {
      View ??= await load();
    });
    if (View) return <View />;
    return error ? <Problem error={NOT_LOADED} retry={() => location.reload()} /> : <Loading />;
  };
}
