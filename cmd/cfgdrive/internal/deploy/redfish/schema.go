package redfish

import (
	"cmp"
	"slices"
	"strings"
)

// These are the parts of DMTF's schemas that the driver uses.

type link struct {
	ID string `json:"@odata.id"`
}

type action struct {
	Target     string
	ResetTypes []string `json:"ResetType@Redfish.AllowableValues"`
}

type collection struct {
	Members []link
	Next    string `json:"Members@odata.nextLink"`
}

type serviceRoot struct {
	Systems link
	Links   struct{ Sessions link }
}

type login struct{ UserName, Password string }

type message struct{ Message, MessageID string }

func joinMessages(messages []message) string {
	var texts []string
	for _, m := range messages {
		texts = append(texts, cmp.Or(m.Message, m.MessageID))
	}
	return strings.Join(texts, " ")
}

type task struct {
	TaskState, TaskStatus string
	Messages              []message
}

func (t task) hasFailed() bool {
	return t.TaskStatus == "Critical" || slices.Contains([]string{"Exception", "Killed", "Cancelled"}, t.TaskState)
}

type computerSystem struct {
	UUID, SerialNumber, SKU string
	Manufacturer, Model     string
	PowerState              string
	Boot                    struct {
		bootOverride
		Targets []string `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
	}
	Settings struct{ SettingsObject link } `json:"@Redfish.Settings"`

	EthernetInterfaces, VirtualMedia link
	Links                            struct{ ManagedBy []link }
	Actions                          struct {
		Reset action `json:"#ComputerSystem.Reset"`
	}
}

type bootOverride struct {
	Target  string `json:"BootSourceOverrideTarget,omitempty"`
	Enabled string `json:"BootSourceOverrideEnabled,omitempty"`
	Mode    string `json:"BootSourceOverrideMode,omitempty"`
}

type ethernetInterface struct{ MACAddress, PermanentMACAddress string }

type manager struct{ VirtualMedia link }

type virtualMedia struct {
	MediaTypes       []string
	Image, ImageName string
	Inserted         bool
	TransferMethod   string
	Actions          struct {
		Insert action `json:"#VirtualMedia.InsertMedia"`
		Eject  action `json:"#VirtualMedia.EjectMedia"`
	}
}

// insertion is the body of InsertMedia, or of the PATCH in its place.
type insertion struct {
	Image                string
	Inserted             bool   `json:",omitempty"`
	WriteProtected       bool   `json:",omitempty"`
	TransferProtocolType string `json:",omitempty"`
	TransferMethod       string `json:",omitempty"`
}

// ejection is the body of the PATCH in place of EjectMedia.
type ejection struct {
	Image    *string
	Inserted bool
}
