/** What `work` returns, or nothing if it throws. It is for calls that can refuse their input only by throwing. */
export function unlessThrown<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** The same items. If their source fails, `rethrow` says what is thrown instead. */
export async function* rethrowing<Item>(
  items: AsyncIterable<Item>,
  rethrow: (error: Error) => never,
): AsyncGenerator<Item, void> {
  try {
    yield* items;
  } catch (error) {
    rethrow(error as Error);
  }
}
