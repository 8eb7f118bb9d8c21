// What the reader has chosen: the place in the address, and what lasts only as long as the page.

export const view = {
  /** The seconds that the charts cover. */
  span: 120,
  /** Where the pointer is across the charts, from 0 to 1. */
  cursor: null,
  /** Whether the graph shrinks as far as it must to fit. */
  fit: false,
  /** Whether all of why's sentences show. */
  verbose: false,
};

/** Changes the view, and has the page drawn again. */
export function choose(change) {
  Object.assign(view, change);
  dispatchEvent(new Event("choice"));
}

/** The job and the tab in the address. The cluster's page has no job. */
export function place() {
  const query = new URLSearchParams(location.hash.slice(1));
  return { job: query.get("job"), tab: query.get("tab") };
}

export const linkTo = (job, tab) => `#${new URLSearchParams(tab ? { job, tab } : { job })}`;
