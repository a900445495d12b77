"""Classification tree analysis (CTA): UniODA's two-class rules, chained into a tree.

The method is Yarnold and Soltysik's (2016, Maximizing Predictive Accuracy). Rules, p values and
leave-one-out are those of `statistics.oda`, whose words for the axes of arrays hold here too.

    procedure.py     the settings
    tree.py          a tree, its figures, and the scoring of cases
    survey.py        what one pass over a node's cases tells of each attribute
    gaps.py          one attribute's table there, and its best rule
    stability.py     whether that rule holds in leave-one-out
    quick_tests.py   its p, in a small node
    sifting.py       one kernel that settles, by those three, the attributes that are plain
    nodes.py         the cases at a node, tallied with no further sorting
    significance.py  a split's p, worked out only as far as a decision needs
    splitting.py     the splits that pass at a node, strongest first
    pruning.py       Sidak's criterion, and the best subtree
    growing.py       growing, enumerating, and the descendant family
    validation.py    cross-validation of all that

The root is node 1. The children of node k are 2k, its side 0, and 2k + 1, its side 1.
"""
