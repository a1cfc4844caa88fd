// How far the user has drilled into the tree. It goes by the nodes' keys, so it outlives a change of shape or profile.

import { childrenAt, childrenOf } from "./tree.js";

/** A node shows this many of its children, and as many more on each request. */
export const PAGE_SIZE = 24;

export function createDrill() {
  const open = new Set();
  const unfolded = new Set();
  const limits = new Map();
  /** The keys that were opened only to show the selected layer. They close when another is selected. */
  let openedForPick = [];
  /** The key of the node that was last opened, which the charts are about. */
  let currentKey = null;

  function enter(node) {
    currentKey = node.key;
    openedForPick = [];
  }

  /** Open the node's ancestors, with enough of their children to show it. Returns the keys that were closed. */
  function uncover(node, run) {
    const opened = [];
    for (let child = node; child.parent; child = child.parent) {
      const { parent } = child;
      const place = drill.childrenAt(parent, run).indexOf(child);
      if (place >= drill.limitOf(parent)) limits.set(parent.key, place + 1);
      if (!open.has(parent.key)) opened.push(parent.key);
      open.add(parent.key);
    }
    return opened;
  }

  /** The deepest node below `node` that is reached through children for which `leadsOn` holds. */
  function descend(node, leadsOn) {
    const child = drill.childrenOf(node).find(leadsOn);
    return child ? descend(child, leadsOn) : node;
  }

  const drill = {
    isOpen: (node) => open.has(node.key),
    isUnfolded: (node) => unfolded.has(node.key),
    limitOf: (node) => limits.get(node.key) ?? PAGE_SIZE,
    childrenOf: (node) => childrenOf(node, unfolded.has(node.key)),
    childrenAt: (node, run) => childrenAt(node, unfolded.has(node.key), run),

    /** The node that was last opened, or as much of the way to it as this tree has. */
    current(root) {
      return descend(root, (child) => `${currentKey}\n`.startsWith(`${child.key}\n`));
    },

    /** Open a node and all above it. */
    goTo(node, run) {
      uncover(node, run);
      open.add(node.key);
      enter(node);
    },

    close(node) {
      open.delete(node.key);
      enter(node.parent);
    },

    closeAll(root) {
      for (const collection of [open, unfolded, limits]) collection.clear();
      enter(root);
    },

    toggleUnfolded(node) {
      if (!unfolded.delete(node.key)) unfolded.add(node.key);
      open.add(node.key);
      enter(node);
    },

    showMore(node) {
      limits.set(node.key, drill.limitOf(node) + PAGE_SIZE);
    },

    /** Open the way to a step, in place of the way to the one before. Returns the step's node. */
    showStep(root, step, run) {
      for (const key of openedForPick) open.delete(key);
      const node = descend(root, (child) => child.steps.includes(step));
      openedForPick = uncover(node, run);
      return node;
    },
  };
  return drill;
}
