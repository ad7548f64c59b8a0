"""Published numbers for the catalogue: exploitabilities, and the uniform policy's value.

They were computed in float64 by MFGLib 0.3.0 and OpenSpiel 2.0.2 (mirror descent by its Munchausen class).
Those marked "ties split" or "intended" come from an independent NumPy implementation, since the peers
break exact ties by rounding error, or do not compute that form.
"""

from typing import NamedTuple


class Golden(NamedTuple):
    exploitability: float
    value: float
    mirror_descent: dict  # After 10 iterations, by step.
    fictitious_play: dict  # After 10 iterations, by tie rule.


MFGLIB = {
    "left-right": Golden(
        0.25,
        -0.75,
        {1.0: 1.989844092276094e-06, 0.1: 0.09512668957958148},
        {"split": 0.030991735537190146},
    ),
    "rock-paper-scissors": Golden(
        0.33333333333333337,
        0.6666666666666666,
        {1.0: 1.9231943605006392, 0.1: 0.1607916305805257},
        {"split": 0.27548209366391196},
    ),
    "susceptible-infected": Golden(
        5.466873913228518,
        -27.9698191194015,
        {1.0: 0.383170888719814, 0.1: 4.477412443651652},
        {"split": 1.1168072467973182},
    ),
    "beach-bar": Golden(
        1.2212622552965304,
        0.5562216296366687,
        {1.0: 0.07609383801372371, 0.1: 0.6046173891479152},
        {"split": 0.05801913474363052},
    ),
    "building-evacuation": Golden(
        0.32126509367461153,
        32.859508344572816,
        {1.0: 0.018562176166284416, 0.1: 0.13312910871830042},
        {"split": 0.8713268595225109},  # Ties split.
    ),
    "conservative-treasure-hunting": Golden(
        1.851851851851852,
        0.9259259259259257,
        {1.0: 0.01079318549458419, 0.1: 1.5799298156237414},
        {"split": 0.20174193727912737},  # Ties split.
    ),
    "crowd-motion": Golden(
        1.4674829515747234,
        53.90876697305251,
        {1.0: 0.05771546080363521, 0.1: 0.8459497248787926},
        {"split": 0.12338673392451821},  # Ties split.
    ),
    "equilibrium-price": Golden(
        22.215185693237814,
        -26.965185693237817,
        {1.0: 0.0020502029014668466, 0.1: 2.6387093905362997},
        {"split": 1.919988272342911},
    ),
    "linear-quadratic": Golden(
        2.1381226265902207,
        -4.538122907292415,
        {1.0: 0.10071346150587068, 0.1: 0.5984765264125365},
        {"split": 0.19437478423547416},
    ),
    "linear-quadratic-tilted": Golden(
        1.0514233832733821,
        -3.637638692786508,
        {1.0: 0.12086184405416711},
        {"split": 0.09580889532003667},
    ),
    "random-linear": Golden(
        34.56026336315196,
        -6.52515736483624,
        {1.0: 1.644247779276803, 0.1: 0.37038301853141675},
        {"split": 3.3203366779222385},
    ),
}
OPEN_SPIEL = {
    "crowd-modelling": Golden(
        2.8135365543870385,
        27.215850929940448,
        {0.01: 2.2736633463512455, 0.1: 0.421149684044007, 1.0: 0.0721972114299625},
        {"first": 0.9908032626911343, "split": 0.9908011245502668},  # Ties split.
    ),
    "crowd-modelling-2d": Golden(
        5.4428533232640035,
        55.20570185988093,
        {0.01: 4.33521332404365},
        {"split": 1.6591950337894754},  # Ties split.
    ),
    "crowd-modelling-2d-options": Golden(
        5.689686111978071,
        10.908582213068188,
        {0.01: 4.833029533971889},
        {"split": 0.668304775401042},
    ),
    "four-rooms": Golden(
        167.6604464714278,
        144.22392764514893,
        {0.01: 47.87594658699783},
        {"split": 22.670263643091374},  # Ties split.
    ),
    "four-rooms-short": Golden(
        15.790762342010225,
        30.497138783710867,
        {0.01: 12.210894133247578},
        {"split": 0.28687180605621165},  # Ties split.
    ),
    "maze": Golden(
        2019.5033302327174,
        354.4446694034259,
        {},
        {},
    ),
}
INTENDED = {
    "crowd-modelling": Golden(
        2.7866824162983415,
        27.425850929940445,
        {0.01: 2.29743883767863},
        {},
    ),
    "crowd-modelling-2d": Golden(
        5.354777245183981,
        55.331701859880944,
        {0.01: 4.243544883045106},
        {},
    ),
    "four-rooms": Golden(
        167.6604464714278,
        139.09402893022587,
        {0.01: 47.87594658699783},
        {},
    ),
}

# After 10 iterations. Prior descent is by (temperature, period), and the others by temperature.
PRIOR_DESCENT = {
    "left-right": {(1.0, None): 0.12797019172993096, (5.0, 3): 0.12396775499069934},
    "rock-paper-scissors": {(1.0, None): 5.393764750898532, (5.0, 3): 0.19497636284378206},
    "susceptible-infected": {(1.0, None): 4.275612749576336, (5.0, 3): 4.499080701839208},
    "beach-bar": {(1.0, None): 0.6627506023375156, (5.0, 3): 0.7024590063957705},
    "building-evacuation": {(1.0, None): 7.520160437108629, (5.0, 3): 0.1189884457385233},
    "conservative-treasure-hunting": {(1.0, None): 1.5662356481356805, (5.0, 3): 1.642289083460557},
    "crowd-motion": {(1.0, None): 0.8814547416689393, (5.0, 3): 0.9510071696075002},
    "equilibrium-price": {(1.0, None): 2.0636802144604607, (5.0, 3): 3.0739702130833075},
    "linear-quadratic": {(1.0, None): 0.7364724069807052, (5.0, 3): 0.9424013014784807},
    "random-linear": {(1.0, None): 7.61890386710391, (5.0, 3): 0.5323959820445516},
}
SOFTMAX_FICTITIOUS_PLAY = {
    "crowd-modelling": {1.0: 1.0615882203814628},
    "crowd-modelling-2d": {1.0: 1.7171274554781917},
    "crowd-modelling-2d-options": {1.0: 1.9598720423593523},
    "four-rooms-short": {1.0: 2.4904665654212437},
}
FIXED_POINT = {"crowd-modelling": {None: 55.745101814752616, 10.0: 2.421046815250829}}
# By the reward bound that MFGLib declares. Adam magnifies rounding, so these hold to 1e-5.
MF_OMO = {
    "left-right": {2.0: 0.03962802098359142},
    "rock-paper-scissors": {6.0: 0.46509346774134963},
    "beach-bar": {4.0: 0.40269708511566327},
    "equilibrium-price": {17.0: 0.035649127782107826},
    "random-linear": {20.0: 5.22843481979924},
}
