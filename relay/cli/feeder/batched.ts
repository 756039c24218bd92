const nextTurn = (): Promise<unknown> => new Promise(setImmediate);

/** Gives `work` all the items that are asked for before `pause` ends. */
export function batched<Item, Result>(
  work: (items: Item[]) => Result[] | Promise<Result[]>,
  pause: () => Promise<unknown> = nextTurn,
): (item: Item) => Promise<Result> {
  let items: Item[] = [];
  let results: Promise<Result[]> | undefined;
  return (item) => {
    const index = items.push(item) - 1;
    results ??= pause().then(() => {
      const batch = items;
      [items, results] = [[], undefined];
      return work(batch);
    });
    return results.then((all) => all[index]);
  };
}
