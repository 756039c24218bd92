/**
 * Gives each owner, such as a pod or a community, a state that the owner's class knows nothing of. The state is made on
 * first use, and is collected with its owner.
 */
export function attached<Owner extends object, State>(create: (owner: Owner) => State): (owner: Owner) => State {
  const states = new WeakMap<Owner, State>();
  return (owner) => {
    if (!states.has(owner)) states.set(owner, create(owner));
    return states.get(owner) as State;
  };
}
