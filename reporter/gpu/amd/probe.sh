# shellcheck shell=sh
# AMD's part of a node's probe. amd.cpp reads the sections.

# A line for each value of each card: the card, the file's name, and its words. xgmi_error is not among them,
# because reading it clears it.
amd_cards() {
    for card in /sys/class/drm/renderD*/device; do
        [ "$(cat "$card/vendor" 2>/dev/null)" = 0x1002 ] || continue
        for file in "$card"/uevent "$card"/unique_id "$card"/current_compute_partition "$card"/*_link_width \
            "$card"/ras/*_err_count "$card"/hwmon/*/temp[12]_input; do
            [ ! -r "$file" ] || echo "$card ${file##*/} $(tr '\n' ' ' <"$file" 2>/dev/null)"
        done
    done
}

section cards watched amd_cards
