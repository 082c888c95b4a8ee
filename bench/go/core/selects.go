// A select statement cannot be written for any number of cases, and reflect.Select is much slower, so each size is
// spelt out.

package main

var selectors = map[int]func([]chan int) int{2: select2, 4: select4, 16: select16, 64: select64}

func select2(inputs []chan int) (value int) {
	select {
	case value = <-inputs[0]:
	case value = <-inputs[1]:
	}
	return value
}

func select4(inputs []chan int) (value int) {
	select {
	case value = <-inputs[0]:
	case value = <-inputs[1]:
	case value = <-inputs[2]:
	case value = <-inputs[3]:
	}
	return value
}

func select16(inputs []chan int) (value int) {
	select {
	case value = <-inputs[0]:
	case value = <-inputs[1]:
	case value = <-inputs[2]:
	case value = <-inputs[3]:
	case value = <-inputs[4]:
	case value = <-inputs[5]:
	case value = <-inputs[6]:
	case value = <-inputs[7]:
	case value = <-inputs[8]:
	case value = <-inputs[9]:
	case value = <-inputs[10]:
	case value = <-inputs[11]:
	case value = <-inputs[12]:
	case value = <-inputs[13]:
	case value = <-inputs[14]:
	case value = <-inputs[15]:
	}
	return value
}

func select64(inputs []chan int) (value int) {
	select {
	case value = <-inputs[0]:
	case value = <-inputs[1]:
	case value = <-inputs[2]:
	case value = <-inputs[3]:
	case value = <-inputs[4]:
	case value = <-inputs[5]:
	case value = <-inputs[6]:
	case value = <-inputs[7]:
	case value = <-inputs[8]:
	case value = <-inputs[9]:
	case value = <-inputs[10]:
	case value = <-inputs[11]:
	case value = <-inputs[12]:
	case value = <-inputs[13]:
	case value = <-inputs[14]:
	case value = <-inputs[15]:
	case value = <-inputs[16]:
	case value = <-inputs[17]:
	case value = <-inputs[18]:
	case value = <-inputs[19]:
	case value = <-inputs[20]:
	case value = <-inputs[21]:
	case value = <-inputs[22]:
	case value = <-inputs[23]:
	case value = <-inputs[24]:
	case value = <-inputs[25]:
	case value = <-inputs[26]:
	case value = <-inputs[27]:
	case value = <-inputs[28]:
	case value = <-inputs[29]:
	case value = <-inputs[30]:
	case value = <-inputs[31]:
	case value = <-inputs[32]:
	case value = <-inputs[33]:
	case value = <-inputs[34]:
	case value = <-inputs[35]:
	case value = <-inputs[36]:
	case value = <-inputs[37]:
	case value = <-inputs[38]:
	case value = <-inputs[39]:
	case value = <-inputs[40]:
	case value = <-inputs[41]:
	case value = <-inputs[42]:
	case value = <-inputs[43]:
	case value = <-inputs[44]:
	case value = <-inputs[45]:
	case value = <-inputs[46]:
	case value = <-inputs[47]:
	case value = <-inputs[48]:
	case value = <-inputs[49]:
	case value = <-inputs[50]:
	case value = <-inputs[51]:
	case value = <-inputs[52]:
	case value = <-inputs[53]:
	case value = <-inputs[54]:
	case value = <-inputs[55]:
	case value = <-inputs[56]:
	case value = <-inputs[57]:
	case value = <-inputs[58]:
	case value = <-inputs[59]:
	case value = <-inputs[60]:
	case value = <-inputs[61]:
	case value = <-inputs[62]:
	case value = <-inputs[63]:
	}
	return value
}
