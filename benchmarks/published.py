"""The figures that the two papers print."""

# BLADE, Table 3: HitRate and MRR at 5, 10 and 20.
RECOMMENDATION = {
    "wiki-vote": {5: (0.0164, 0.0079), 10: (0.0302, 0.0097), 20: (0.0589, 0.0116)},
    "dblp": {5: (0.0462, 0.0194), 10: (0.0978, 0.0261), 20: (0.1751, 0.0313)},
    "cora": {5: (0.1136, 0.0359), 10: (0.2683, 0.0563), 20: (0.4287, 0.0675)},
    "twitter": {5: (0.0564, 0.0223), 10: (0.1173, 0.0303), 20: (0.2152, 0.0369)},
}
# Table 4: direction AUC.
DIRECTION = {"wiki-vote": 0.6888, "dblp": 0.617, "cora": 0.6575, "twitter": 0.7854}
# Tables 5 to 7, on twitter, by the settings that differ from the default: HitRate@20 and MRR@20.
INITIALISATIONS = {
    "initial=uniform": (0.185, 0.0318),
    "initial=normal": (0.2137, 0.0354),
    "initial=xavier_uniform": (0.212, 0.0352),
    "initial=xavier_normal": (0.2108, 0.0349),
    "": (0.2152, 0.0369),
}
# These also give both figures for sources of low and of high degree.
SIZES = {
    "neighborhood=fixed fixed_size=5": (0.2118, 0.0366, 0.3935, 0.0698, 0.1684, 0.0286),
    "neighborhood=fixed fixed_size=10": (0.2122, 0.0367, 0.3933, 0.0696, 0.1686, 0.0288),
    "neighborhood=fixed fixed_size=25": (0.212, 0.0367, 0.3926, 0.0694, 0.1686, 0.0288),
    "neighborhood=fixed fixed_size=50": (0.2118, 0.0366, 0.3926, 0.0694, 0.1683, 0.0287),
    "neighborhood=all": (0.2119, 0.0366, 0.3922, 0.0696, 0.1686, 0.0287),
    "": (0.2152, 0.0369, 0.3999, 0.0702, 0.1706, 0.0289),
}
SAMPLING = {"layer=gat": (0.0469, 0.0088), "sampling=uniform": (0.2148, 0.0368), "": (0.2152, 0.0369)}
# Table 8: seconds for an epoch of the vanilla GCN and of BLADE, on 64 cores.
EPOCH_SECONDS = {"wiki-vote": (0.64, 1.3), "dblp": (0.78, 0.95), "cora": (0.94, 2.2), "twitter": (11.38, 16.79)}

# The Gaussian paper, Tables 2 to 4: micro-F1 and AUC of each method.
GAUSSIAN_METHODS = ("Resource allocation", "Adamic-Adar", "Jaccard", "Hadamard", "KL vector", "Hadamard + KL")
GAUSSIAN = {
    "wiki-vote": ((0.62, 0.74), (0.66, 0.75), (0.66, 0.75), (0.74, 0.88), (0.82, 0.90), (0.84, 0.92)),
    "wiki-rfa": ((0.65, 0.76), (0.68, 0.76), (0.69, 0.76), (0.90, 0.96), (0.78, 0.87), (0.91, 0.97)),
    "cit-hepth": ((0.76, 0.81), (0.77, 0.81), (0.74, 0.81), (0.73, 0.83), (0.80, 0.88), (0.82, 0.91)),
}
